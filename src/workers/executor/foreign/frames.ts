// The frames on a foreign executor's socket: two lengths, a JSON object, and raw bytes.
// See docs/reference/executor-protocol.md.
import { RejectedError } from "../../../protocol/errors.js";
import { type ChangedNumber, findChangedNumber } from "../../../protocol/values/numbers.js";
import { formatSize, MIB } from "../../../protocol/units.js";

export const FRAME_LIMIT = 256 * MIB;
const HEAD = 8;
const OPENING_BRACE = 0x7b;
const UTF8 = new TextDecoder("utf-8", { fatal: true });

export interface Frame {
  json: Record<string, unknown>;
  bytes: Buffer;
  /** A number that `json` does not have as it was written. */
  changed?: ChangedNumber | undefined;
}

export function tooLarge(): RejectedError {
  return new RejectedError(
    `The arguments are over the ${formatSize(FRAME_LIMIT)} that one call to an executor holds. Pass large data as a file().`,
  );
}

/** The pieces to write, in order. `bytes` are not copied. */
export function writeFrame(json: object, bytes: Uint8Array[] = []): Uint8Array[] {
  const text = Buffer.from(JSON.stringify(json));
  const length = bytes.reduce((sum, each) => sum + each.length, 0);
  if (text.length + length > FRAME_LIMIT) throw tooLarge();
  const head = Buffer.allocUnsafe(HEAD);
  head.writeUInt32BE(text.length);
  head.writeUInt32BE(length, 4);
  return [head, text, ...bytes];
}

/** Judges a frame by its first bytes, so that garbage is not waited on. */
function lengthOf(start: Buffer): number {
  const [text, bytes] = [start.readUInt32BE(0), start.readUInt32BE(4)];
  if (text + bytes > FRAME_LIMIT)
    throw new Error(`a frame of ${formatSize(text + bytes)}, where the limit is ${formatSize(FRAME_LIMIT)}`);
  if (text === 0 || (start.length > HEAD && start[HEAD] !== OPENING_BRACE))
    throw new Error("a frame that does not start with a JSON object");
  return HEAD + text + bytes;
}

function parse(frame: Buffer): Frame {
  const end = HEAD + frame.readUInt32BE(0);
  try {
    const text = UTF8.decode(frame.subarray(HEAD, end));
    return { json: JSON.parse(text) as Frame["json"], bytes: frame.subarray(end), changed: findChangedNumber(text) };
  } catch {
    throw new Error("a frame that is not JSON in UTF-8");
  }
}

/** Gives a function that takes a stream's chunks. It throws at the first that is no frame, and must get no more. */
export function frameReader(onFrame: (frame: Frame) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let buffered = 0;
  let needed = HEAD;
  return (chunk) => {
    chunks.push(chunk);
    if ((buffered += chunk.length) < needed) return;
    let rest = Buffer.concat(chunks, buffered);
    for (;;) {
      const length = rest.length < HEAD ? HEAD : lengthOf(rest);
      needed = rest.length === HEAD ? HEAD + 1 : length;
      if (rest.length < length) break;
      onFrame(parse(rest.subarray(0, length)));
      rest = rest.subarray(length);
    }
    chunks = rest.length > 0 ? [rest] : [];
    buffered = rest.length;
  };
}
