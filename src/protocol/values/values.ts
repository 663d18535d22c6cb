// Users' values as bytes: those of node:v8, with the refs inside them listed beside.
import { DefaultDeserializer, serialize } from "node:v8";
import { decodeInstance } from "./cloning/codecs.js";
import { type Packed, pack, type Reviver, unpack } from "./cloning/stand-ins.js";
import { type RefReader, Refusal, ValueScanner } from "./cloning/scanner.js";
import { HeddleError, messageOf, ObjectLostError, RejectedError } from "../errors.js";
import type { ObjectId } from "../ids.js";
import { NOT_SMALL, readSmall, writeSmall } from "./small-values.js";
import { splitArray } from "./large-arrays.js";

export { REF_MARKER, HANDLE_MARKER } from "./cloning/stand-ins.js";
export type { RefReader } from "./cloning/scanner.js";

/** A value that has stand-ins starts with this. V8's own bytes start with 0xff, and a small file's with 0x46. */
const PACKED = 0x50;

export interface Encoded {
  bytes: Uint8Array;
  refs: ObjectId[];
}

/** A call's arguments, with the refs that it receives as values. */
export type EncodedArguments = Encoded & { inputs: ObjectId[] };

function write(value: unknown, readRef: RefReader, depth: number): Encoded {
  const parts = splitArray(value);
  if (parts) return { bytes: Buffer.concat(parts), refs: [] };
  const scanner = new ValueScanner(readRef);
  scanner.visit(value, depth);
  const refs = [...scanner.refs];
  if (scanner.replacements.size > 0)
    return { bytes: Buffer.concat([Buffer.of(PACKED), serialize(pack(value, scanner.replacements))]), refs };
  try {
    return { bytes: serialize(value), refs };
  } catch (error) {
    new ValueScanner(readRef, true).visit(value, depth);
    throw error;
  }
}

/**
 * `where` turns the path of a refused part into words, such as `The result of "f": value.a[0]`. `wrappers` is the number
 * of levels that are heddle's own, and do not count towards the value's depth.
 */
export function encodeValue(
  value: unknown,
  readRef: RefReader,
  where: (path: string[]) => string,
  wrappers = 0,
): Encoded {
  try {
    const small = writeSmall(value);
    return small ? { bytes: small, refs: [] } : write(value, readRef, -wrappers);
  } catch (error) {
    if (error instanceof HeddleError) throw error;
    if (error instanceof Refusal)
      throw new RejectedError(`${where(error.path.slice(0, error.stepsShown))} ${error.message}.`);
    throw new RejectedError(`${where([])} cannot be serialized: ${messageOf(error)}`, { cause: error });
  }
}

interface HostObjectReader {
  _readHostObject(): ArrayBufferView;
}

class ValueReader extends DefaultDeserializer {
  constructor(
    bytes: Uint8Array,
    private readonly owned: boolean,
  ) {
    super(bytes);
  }

  // Node documents this method for subclasses, in spite of its name.
  // Its own gives views into the input. A typed array must have a buffer of its own, as after structuredClone.
  _readHostObject(): ArrayBufferView {
    const view = (DefaultDeserializer.prototype as unknown as HostObjectReader)._readHostObject.call(this);
    if (Buffer.isBuffer(view)) return this.owned ? view : Buffer.from(view);
    if (view.byteLength === view.buffer.byteLength) return view;
    const View = view.constructor as new (buffer: ArrayBufferLike) => ArrayBufferView;
    return new View(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
  }
}

function readValue(bytes: Uint8Array, owned: boolean): unknown {
  try {
    const small = readSmall(bytes);
    if (small !== NOT_SMALL) return small;
    const reader = new ValueReader(bytes, owned);
    reader.readHeader();
    return reader.readValue();
  } catch (error) {
    throw unreadable(error);
  }
}

function unreadable(cause: unknown): ObjectLostError {
  return new ObjectLostError(
    `A value cannot be read (${messageOf(cause)}): it is damaged, or a newer Node.js wrote it. ` +
      "Make it again, with the same Node.js on both sides.",
    { cause },
  );
}

interface Decoding {
  /** Nobody else sees the bytes, so Buffers may point into them. */
  owned?: boolean;
  makeHandle?: Reviver["handle"];
  /** For a reader that wants JSON: an instance stays what its codec's `encode` gave, so no codec is needed. */
  asData?: boolean | undefined;
  /** Takes the place of the codecs. */
  makeInstance?: Reviver["instance"];
}

export function decodeValue(
  { bytes, refs }: Encoded,
  makeRef: (id: ObjectId) => unknown,
  { owned = false, makeHandle, asData, makeInstance = decodeInstance }: Decoding = {},
): unknown {
  const isPacked = bytes[0] === PACKED;
  const value = readValue(isPacked ? bytes.subarray(1) : bytes, owned);
  if (!isPacked && refs.length === 0) return value;
  try {
    return unpack(isPacked ? (value as Packed) : [value, []], {
      instance: asData ? (_, data) => data : makeInstance,
      refs: { ids: new Set(refs), make: makeRef },
      handle: makeHandle,
    });
  } catch (error) {
    throw error instanceof HeddleError ? error : unreadable(error);
  }
}
