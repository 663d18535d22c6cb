// The codec for users' values: node:v8 bytes, with the refs inside them listed beside.
import { types } from "node:util";
import { DefaultDeserializer } from "node:v8";
import { serializeWithErrors } from "./caused-errors.js";
import { HeddleError, messageOf, ObjectLostError, RejectedError } from "./errors.js";
import type { ObjectId } from "./ids.js";
import { NOT_SMALL, readSmall, writeSmall } from "./small-values.js";

/** A ref's only enumerable property, so that V8 writes it as a small marker with no help. */
export const REF_MARKER = "$heddle.ref";

/** The only enumerable property of an actor's, a group's or a stream's handle. Its value has the handle's ref. */
export const TOKEN_MARKER = "$heddle.token";

/** Makes the SDK's own objects of their markers. */
interface Reviver {
  ref(id: ObjectId): unknown;
  token?(parts: unknown): unknown;
}

export interface Encoded {
  bytes: Uint8Array;
  refs: ObjectId[];
}

/** Gives the id of `value` if it is a ref, and throws if it is one that may no longer be used. */
export type RefReader = (value: object) => ObjectId | undefined;

class Hollow extends Error {
  readonly path: string[] = [];
}

function isLeaf(value: object): boolean {
  return (
    ArrayBuffer.isView(value) ||
    types.isDate(value) ||
    types.isRegExp(value) ||
    types.isAnyArrayBuffer(value) ||
    types.isBoxedPrimitive(value)
  );
}

/** An instance that keeps all its state out of sight (a URL, a promise) would be cloned as `{}`. */
function refuseIfOpaque(value: object): void {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return;
  if (types.isPromise(value)) throw new Hollow("is a promise. Await it first");
  const tag = (value as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  if (Object.keys(value).length > 0 || (!tag && Reflect.ownKeys(prototype).length <= 1)) return;
  throw new Hollow(`is a ${tag ?? value.constructor.name}, which would arrive empty. Pass its data instead`);
}

function pathStep(key: string | number): string {
  if (typeof key === "number") return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** Finds its refs and the errors that have a cause, and refuses what would arrive hollow. */
function survey(root: unknown, readRef: RefReader): { refs: ObjectId[]; caused: Error[] } {
  const caused: Error[] = [];
  const refs = new Set<ObjectId>();
  const seen = new Set<object>();
  const openErrors = new Set<object>();

  function child(value: unknown, key: string | number, describe: (key: string | number) => string = pathStep): void {
    try {
      visit(value);
    } catch (error) {
      if (error instanceof Hollow) error.path.unshift(describe(key));
      throw error;
    }
  }

  function visit(value: unknown): void {
    if (typeof value === "function" || typeof value === "symbol") {
      throw new Hollow(`is a ${typeof value}, which cannot cross a process. Pass data instead`);
    }
    if (typeof value !== "object" || value === null) return;
    if (seen.has(value)) {
      // Node 20 writes such an error, but cannot read it.
      if (openErrors.has(value)) throw new Hollow("is the error that it is a cause of. Break the cycle");
      return;
    }
    seen.add(value);
    if (Array.isArray(value)) return value.forEach((item, index) => child(item, index));
    const id = readRef(value);
    if (id !== undefined) return void refs.add(id);
    if (Object.getPrototypeOf(value) !== Object.prototype) {
      if (isLeaf(value)) return;
      if (types.isNativeError(value)) {
        if (Object.hasOwn(value, "cause")) caused.push(value);
        openErrors.add(value);
        child(value.cause, "cause");
        return void openErrors.delete(value);
      }
      if (types.isSet(value)) return [...value].forEach((item, index) => child(item, index));
      if (types.isMap(value)) {
        return value.forEach((item, key) => {
          child(key, 0, () => ".keys()");
          child(item, 0, () => `.get(${typeof key === "string" ? JSON.stringify(key) : "…"})`);
        });
      }
      refuseIfOpaque(value);
    }
    for (const key of Object.keys(value)) child(Reflect.get(value, key), key);
  }

  visit(root);
  return { refs: [...refs], caused };
}

/** `where` turns the path of a refused part into words, such as `The result of "f": value.a[0]`. */
export function encodeValue(value: unknown, readRef: RefReader, where: (path: string[]) => string): Encoded {
  try {
    const small = writeSmall(value);
    if (small) return { bytes: small, refs: [] };
    const { refs, caused } = survey(value, readRef);
    return { bytes: serializeWithErrors(value, caused), refs };
  } catch (error) {
    if (error instanceof HeddleError) throw error;
    if (error instanceof Hollow) throw new RejectedError(`${where(error.path)} ${error.message}.`);
    const tooDeep = error instanceof RangeError && /call stack/.test(error.message);
    const reason = tooDeep ? "it is nested too deeply. Flatten it." : messageOf(error);
    throw new RejectedError(`${where([])} cannot be serialized: ${reason}`, { cause: error });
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

  // Node returns views into the input. A typed array must have a buffer of its own, as after structuredClone.
  _readHostObject(): ArrayBufferView {
    const view = (DefaultDeserializer.prototype as unknown as HostObjectReader)._readHostObject.call(this);
    if (Buffer.isBuffer(view)) return this.owned ? view : Buffer.from(view);
    if (view.byteLength === view.buffer.byteLength) return view;
    const View = view.constructor as new (buffer: ArrayBufferLike) => ArrayBufferView;
    return new View(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
  }
}

function reviveRefs(root: unknown, ids: Set<ObjectId>, reviver: Reviver): unknown {
  const seen = new Map<object, unknown>();

  function revive(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    const id = Reflect.get(value, REF_MARKER) as ObjectId;
    seen.set(value, ids.has(id) ? reviver.ref(id) : value);
    if (ids.has(id) || isLeaf(value)) return seen.get(value);
    if (types.isMap(value)) {
      const entries = [...value];
      value.clear();
      for (const [key, item] of entries) value.set(revive(key), revive(item));
    } else if (types.isSet(value)) {
      const items = [...value];
      value.clear();
      for (const item of items) value.add(revive(item));
    } else {
      const keys = types.isNativeError(value) && "cause" in value ? ["cause"] : Object.keys(value);
      for (const key of keys) Reflect.set(value, key, revive(Reflect.get(value, key)));
    }
    const token = Object.hasOwn(value, TOKEN_MARKER) && reviver.token?.(Reflect.get(value, TOKEN_MARKER));
    if (token) seen.set(value, token);
    return token || value;
  }

  return revive(root);
}

function readValue(bytes: Uint8Array, owned: boolean): unknown {
  try {
    const small = readSmall(bytes);
    if (small !== NOT_SMALL) return small;
    const reader = new ValueReader(bytes, owned);
    reader.readHeader();
    return reader.readValue();
  } catch (error) {
    throw new ObjectLostError(
      `A value cannot be read (${messageOf(error)}): it is damaged, or a newer Node.js wrote it. ` +
        "Make it again, with the same Node.js on both sides.",
      { cause: error },
    );
  }
}

/** `owned` says that nobody else sees `bytes`, so Buffers may point into them. */
export function decodeValue(
  { bytes, refs }: Encoded,
  makeRef: Reviver["ref"],
  owned = false,
  makeToken?: Reviver["token"],
): unknown {
  const value = readValue(bytes, owned);
  return refs.length === 0 ? value : reviveRefs(value, new Set(refs), { ref: makeRef, token: makeToken });
}
