// A value that is one large typed array is a short head and then its own bytes, in V8's format. Knowing the head, it can
// be written from where it is, and mapped into a buffer of its own, with no copy in between.
import { serialize } from "node:v8";
import { INLINE_LIMIT } from "../limits.js";

type View = new (buffer: ArrayBufferLike) => ArrayBufferView;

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
/** As far into a page as a large buffer starts, so that the pages of a file and of a buffer line up. */
export const ARRAY_HEAD = 16;
const VERSION_LENGTH = 2;

/** An empty one ends with its length, which is one byte. */
const STARTS = new Map(VIEWS.map((View) => [View, serialize(new View(new ArrayBuffer(0))).subarray(0, -1)]));

/** V8 skips the zeros between its version and the value. */
function headFor(View: View, byteLength: number): Buffer {
  const start = STARTS.get(View) as Buffer;
  const end = [...start.subarray(VERSION_LENGTH)];
  let rest = byteLength;
  for (; rest > 0x7f; rest >>>= 7) end.push((rest & 0x7f) | 0x80);
  end.push(rest);
  const head = Buffer.alloc(ARRAY_HEAD);
  head.set(start.subarray(0, VERSION_LENGTH));
  head.set(end, ARRAY_HEAD - end.length);
  return head;
}

/** The value's serialized form in two parts, the second of which is its own memory. Undefined for any other value. */
export function splitArray(value: unknown): [head: Uint8Array, body: Uint8Array] | undefined {
  if (!ArrayBuffer.isView(value) || value.byteLength <= INLINE_LIMIT) return undefined;
  const View = VIEWS.find((each) => Object.getPrototypeOf(value) === each.prototype);
  const { buffer, byteOffset, byteLength } = value;
  return View && [headFor(View, byteLength), new Uint8Array(buffer, byteOffset, byteLength)];
}

/** The kind of typed array that a serialized value of `size` bytes is, if it starts with such a `head`. */
export function arrayAfter(head: Uint8Array, size: number): View | undefined {
  return VIEWS.find((View) => headFor(View, size - ARRAY_HEAD).equals(head));
}
