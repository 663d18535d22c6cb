// A value that is one large typed array is a short head and then its own bytes, in V8's format. Knowing the head, it can
// be written from where it is, and read into a buffer of its own, with no copy in between.
import { serialize } from "node:v8";

type View = new (buffer: ArrayBuffer) => ArrayBufferView;

const VIEWS: View[] = [
  Uint8Array,
  Int8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
];
export const LONGEST_HEAD = 16;

/** An empty one ends with its length, which is one byte. */
function startOf(View: View): Buffer {
  return serialize(new View(new ArrayBuffer(0))).subarray(0, -1);
}

function headFor(View: View, byteLength: number): Buffer {
  const length: number[] = [];
  let rest = byteLength;
  for (; rest > 0x7f; rest >>>= 7) length.push((rest & 0x7f) | 0x80);
  return Buffer.concat([startOf(View), Buffer.of(...length, rest)]);
}

/** The value's serialized form in two parts, the second of which is its own memory. Undefined for any other value. */
export function splitArray(value: unknown): [head: Uint8Array, body: Uint8Array] | undefined {
  const View = VIEWS.find((each) => Object.getPrototypeOf(value ?? 0) === each.prototype);
  if (!View) return undefined;
  const { buffer, byteOffset, byteLength } = value as ArrayBufferView;
  return [headFor(View, byteLength), new Uint8Array(buffer, byteOffset, byteLength)];
}

/** What a serialized value of `size` bytes is, from its first few, if it is one typed array. Its bytes start `at`. */
export function arrayIn(first: Buffer, size: number): { View: View; at: number } | undefined {
  const View = VIEWS.find((each) => first.indexOf(startOf(each)) === 0);
  for (let at = 1; View && at <= Math.min(size, LONGEST_HEAD); at++)
    if (headFor(View, size - at).equals(first.subarray(0, at))) return { View, at };
  return undefined;
}
