// Writes and reads small plain values in V8's own format. Measured on the arguments `[[n], []]`, there and back, that
// takes 0.5 µs of CPU time where node:v8 takes 4.9. A small task pays it twice, and takes about 100 µs in all.
const HEADER = [0xff, 15] as const;
const [UNDEFINED, NULL, TRUE, FALSE, INT, DOUBLE, LATIN1, ARRAY, ARRAY_END] = Buffer.from(
  '_0TFIN"A$',
) as unknown as number[];
/** So that every length takes one byte. */
const LONGEST = 127;
const MOST_ARRAYS = 8;
const MOST_BYTES = 1024;

/** What `readSmall` gives for anything else. */
export const NOT_SMALL = Symbol("not small");

const scratch = Buffer.alloc(MOST_BYTES + 2 * LONGEST);
const arrays: unknown[] = [];
let at = 0;

function put(byte: number | undefined): true {
  scratch[at++] = byte as number;
  return true;
}

function writeNumber(value: number): true {
  if (!Object.is(value, value | 0)) {
    put(DOUBLE);
    at = scratch.writeDoubleLE(value, at);
    return true;
  }
  put(INT);
  let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; zigzag > 0x7f; zigzag >>>= 7) put((zigzag & 0x7f) | 0x80);
  return put(zigzag);
}

function writeText(text: string): boolean {
  if (text.length > LONGEST) return false;
  put(LATIN1);
  put(text.length);
  for (let index = 0; index < text.length; index++)
    if (text.charCodeAt(index) > 0xff || !put(text.charCodeAt(index))) return false;
  return true;
}

function writeArray(array: unknown[]): boolean {
  const { length } = array;
  // V8 keeps what this cannot: an array that is met twice, holes, and properties.
  if (length > LONGEST || arrays.includes(array) || arrays.push(array) > MOST_ARRAYS) return false;
  if (Object.keys(array).length !== length) return false;
  put(ARRAY);
  put(length);
  for (let index = 0; index < length; index++) if (!(index in array) || !write(array[index])) return false;
  return put(ARRAY_END) && put(0) && put(length);
}

function write(value: unknown): boolean {
  if (at > MOST_BYTES) return false;
  if (typeof value === "number") return writeNumber(value);
  if (typeof value === "string") return writeText(value);
  if (typeof value === "boolean") return put(value ? TRUE : FALSE);
  if (value === undefined || value === null) return put(value === null ? NULL : UNDEFINED);
  return Array.isArray(value) && Object.getPrototypeOf(value) === Array.prototype && writeArray(value);
}

/** The bytes of a number, a short Latin-1 text, a boolean, nothing, or short arrays of those; else undefined. */
export function writeSmall(value: unknown): Uint8Array | undefined {
  at = 0;
  const isSmall = put(HEADER[0]) && put(HEADER[1]) && write(value);
  arrays.length = 0;
  if (!isSmall) return undefined;
  const bytes = Buffer.allocUnsafe(at);
  for (let index = 0; index < at; index++) bytes[index] = scratch[index] as number;
  return bytes;
}

function readCount(bytes: Buffer): number {
  let count = 0;
  for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) count |= ((byte = bytes[at++] ?? 0) & 0x7f) << shift;
  return count >>> 0;
}

function readArray(bytes: Buffer): unknown {
  const array: unknown[] = [];
  for (let left = readCount(bytes); left > 0; left--) {
    const item = read(bytes);
    if (item === NOT_SMALL) return item;
    array.push(item);
  }
  return bytes[at++] === ARRAY_END && readCount(bytes) === 0 && readCount(bytes) === array.length ? array : NOT_SMALL;
}

function read(bytes: Buffer): unknown {
  const tag = bytes[at++];
  if (tag === INT) {
    const zigzag = readCount(bytes);
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }
  if (tag === ARRAY) return readArray(bytes);
  if (tag === DOUBLE) return bytes.readDoubleLE((at += 8) - 8);
  if (tag === LATIN1) {
    const length = readCount(bytes);
    return bytes.toString("latin1", at, (at += length));
  }
  if (tag === TRUE || tag === FALSE) return tag === TRUE;
  return tag === NULL ? null : tag === UNDEFINED ? undefined : NOT_SMALL;
}

export function readSmall(bytes: Uint8Array): unknown {
  if (bytes.length > MOST_BYTES || bytes[0] !== HEADER[0] || bytes[1] !== HEADER[1] || !Buffer.isBuffer(bytes))
    return NOT_SMALL;
  at = HEADER.length;
  const value = read(bytes);
  return at === bytes.length ? value : NOT_SMALL;
}
