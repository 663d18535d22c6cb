// The operands of a commit's operation, as commit.lua reads them: each after its length in four bytes.
// As arguments of their own, they would cost the client more than the step did.
import { KIB } from "../protocol/units.js";
import { packRowInPlace } from "../protocol/wire.js";

/** An array is a row, which is packed. */
export type Operand = string | Uint8Array | unknown[];

/** Up to this length, a loop is quicker than a call into Node. */
const SHORT = 192;

class Joiner {
  private bytes: Buffer;
  private at = 0;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size);
  }

  get joined(): Buffer {
    return this.bytes.subarray(0, this.at);
  }

  addText(text: string): void {
    const start = this.reserve(3 * text.length);
    const { bytes } = this;
    let index = 0;
    for (; index < text.length && text.charCodeAt(index) < 0x80; index++) bytes[start + index] = text.charCodeAt(index);
    this.close(index === text.length ? index : bytes.write(text, start));
  }

  addBytes(source: Uint8Array, from: number, to: number): void {
    const start = this.reserve(to - from);
    const { bytes } = this;
    if (to - from > SHORT) bytes.set(source.subarray(from, to), start);
    else for (let index = from; index < to; index++) bytes[start + index - from] = source[index] as number;
    this.close(to - from);
  }

  private reserve(length: number): number {
    const end = this.at + 4 + length;
    if (end > this.bytes.length) this.bytes = Buffer.concat([this.joined], 2 * end);
    return this.at + 4;
  }

  private close(length: number): void {
    this.at = this.bytes.writeUInt32LE(length, this.at) + length;
  }
}

export function joinOperands(operands: Operand[]): Buffer {
  const joiner = new Joiner(KIB + 64 * operands.length);
  for (const operand of operands) {
    if (typeof operand === "string") {
      joiner.addText(operand);
    } else if (Array.isArray(operand)) {
      const packed = packRowInPlace(operand);
      joiner.addBytes(packed, packed.start, packed.end);
    } else {
      joiner.addBytes(operand, 0, operand.length);
    }
  }
  return joiner.joined;
}
