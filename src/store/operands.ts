// The operands of a commit's operation, as commit.lua reads them: each after its length in four bytes.
// As arguments of their own, they would cost the client more than the step did.
import { KIB } from "../protocol/units.js";
import { packRow } from "../protocol/wire.js";

/** An array is a row, which is written as MessagePack. */
export type Operand = string | Uint8Array | unknown[];

const [NIL, FALSE, TRUE, BIN8, FLOAT64, UINT32, STR8, FIXARRAY] = [0xc0, 0xc2, 0xc3, 0xc4, 0xcb, 0xce, 0xd9, 0x90];

let bytes = Buffer.alloc(0);
let at = 0;

function reserve(length: number): void {
  if (at + length > bytes.length) bytes = Buffer.concat([bytes.subarray(0, at)], 2 * (at + length));
}

function writeBytes(source: Uint8Array): void {
  reserve(source.length);
  bytes.set(source, at);
  at += source.length;
}

/** False, with nothing written, if it is not ASCII. For short text a loop is quicker than a call into Node. */
function writeAscii(text: string, from: number): boolean {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return false;
    bytes[from + index] = code;
  }
  at = from + text.length;
  return true;
}

/** Rows are mostly ids, flags and short lists. Writing those in place takes half the time of a packer and a copy. */
function writeValue(value: unknown): void {
  reserve(2 + 0xff);
  if (typeof value === "string" && value.length <= 0xff) {
    bytes[at] = STR8;
    bytes[at + 1] = value.length;
    if (writeAscii(value, at + 2)) return;
  } else if (value === null || typeof value === "boolean") {
    return void (bytes[at++] = value === null ? NIL : value ? TRUE : FALSE);
  } else if (typeof value === "number" && value >>> 0 === value) {
    if (value <= 0x7f) return void (bytes[at++] = value);
    bytes[at] = UINT32;
    return void (at = bytes.writeUInt32BE(value, at + 1));
  } else if (typeof value === "number" && value > 0xffffffff) {
    bytes[at] = FLOAT64;
    return void (at = bytes.writeDoubleBE(value, at + 1));
  } else if (Array.isArray(value) && value.length < 16) {
    bytes[at++] = FIXARRAY | value.length;
    for (let index = 0; index < value.length; index++) writeValue(value[index]);
    return;
  } else if (value instanceof Uint8Array && value.length <= 0xff) {
    bytes[at++] = BIN8;
    bytes[at++] = value.length;
    return writeBytes(value);
  }
  writeBytes(packRow(value));
}

export function joinOperands(operands: Operand[]): Buffer {
  bytes = Buffer.allocUnsafe(KIB + 64 * operands.length);
  at = 0;
  for (const operand of operands) {
    reserve(4 + (typeof operand === "string" ? operand.length : 0));
    const start = (at += 4);
    if (Array.isArray(operand)) writeValue(operand);
    else if (typeof operand !== "string") writeBytes(operand);
    else if (!writeAscii(operand, start)) writeBytes(Buffer.from(operand));
    bytes.writeUInt32LE(at - start, start - 4);
  }
  return bytes.subarray(0, at);
}
