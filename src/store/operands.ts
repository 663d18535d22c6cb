// The operands of a commit's operation, as commit.lua reads them: each after its length in four bytes.
// As arguments of their own, they would cost the client more than the step did.
import { KIB } from "../protocol/units.js";
import { packRow } from "../protocol/wire/wire.js";

/** An array is a row, which is written as MessagePack. */
export type Operand = string | Uint8Array | unknown[];

export function joinOperands(operands: Operand[]): Buffer {
  let joined: Buffer = Buffer.allocUnsafe(KIB + 64 * operands.length);
  let at = 0;
  for (const operand of operands) {
    const part = Array.isArray(operand) ? packRow(operand) : operand;
    const length = Buffer.byteLength(part);
    if (at + 4 + length > joined.length) joined = Buffer.concat([joined.subarray(0, at)], 2 * (at + 4 + length));
    at = joined.writeUInt32LE(length, at);
    if (typeof part === "string") joined.write(part, at);
    else joined.set(part, at);
    at += length;
  }
  return joined.subarray(0, at);
}

export function splitOperands(joined: Buffer): Buffer[] {
  const operands: Buffer[] = [];
  for (let at = 0; at < joined.length;) {
    const end = at + 4 + joined.readUInt32LE(at);
    operands.push(joined.subarray(at + 4, end));
    at = end;
  }
  return operands;
}
