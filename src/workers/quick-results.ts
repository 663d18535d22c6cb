// The commonest report, one small result, as a frame of its own. Measured there and back, its first 2,000 take 4 µs of CPU
// time each where MessagePack takes 15, and later ones 0.4 against 2.
// After the frame's length: the tag, the milliseconds, the attempt and the next one, each after its length, and the value.
import type { AttemptId } from "../protocol/ids.js";
import type { Output } from "../protocol/messages.js";
import type { FileValue, Report } from "./protocol.js";

/** MessagePack never uses this byte. */
const TAG = 0xc1;
const HEAD = 4 + 1 + 8;

function writeId(frame: Buffer, at: number, id: string): number {
  frame[at++] = id.length;
  for (let index = 0; index < id.length; index++) frame[at++] = id.charCodeAt(index);
  return at;
}

/** The whole frame, or undefined if the report is of any other kind. */
export function packQuickResult(report: Report): Buffer | undefined {
  if (report.type !== "finished" || report.snapshot || report.waited || report.outputs.length !== 1) return undefined;
  const { attempt, next = "", millis, outputs } = report;
  const output = outputs[0] as Output | FileValue;
  if (output.kind !== "inline" || output.refs.length > 0) return undefined;
  const frame = Buffer.allocUnsafe(HEAD + 2 + attempt.length + next.length + output.bytes.length);
  frame.writeUInt32LE(frame.length - 4);
  frame[4] = TAG;
  frame.writeDoubleLE(millis, 5);
  frame.set(output.bytes, writeId(frame, writeId(frame, HEAD, attempt), next));
  return frame;
}

/** Reads the frame between `start`, which is after its length, and `end`. Undefined if it is of any other kind. */
export function unpackQuickResult(bytes: Buffer, start: number, end: number): Report | undefined {
  if (bytes[start] !== TAG) return undefined;
  const first = start + HEAD - 4;
  const second = first + 1 + (bytes[first] as number);
  const value = second + 1 + (bytes[second] as number);
  if (!(value <= end)) throw new Error("a result is cut short");
  return {
    type: "finished",
    attempt: bytes.toString("latin1", first + 1, second) as AttemptId,
    millis: bytes.readDoubleLE(start + 1),
    outputs: [{ kind: "inline", bytes: bytes.subarray(value, end), refs: [] }],
    next: value > second + 1 ? (bytes.toString("latin1", second + 1, value) as AttemptId) : undefined,
  };
}
