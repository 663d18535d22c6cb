// The canonical hash of a value: values that arrive equal have the same one, whatever bytes V8 wrote for them.
// Hashes are stored with keys, so the hash of a value must never change.
import { hash } from "node:crypto";
import { types } from "node:util";
import { errorParts } from "./cloning/error-parts.js";
import { isInPlace, unpackSmallFile } from "./files.js";
import type { ObjectId } from "../ids.js";
import { bytesOf } from "./json.js";
import { decodeValue, type Encoded } from "./values.js";

const HASH_LENGTH = 22;
/** A part is spelled out up to this length, which spares most parts a hash of their own. */
const SHORT = 128;
/** A container's text is replaced by its hash at this length, so that no text grows with the value. */
const LONG = 65_536;

/** 132 bits of SHA-256, as text that may be part of an id. */
export function digest(data: string | Uint8Array): string {
  return hash("sha256", data, "base64url").slice(0, HASH_LENGTH);
}

/** As UTF-16, in which no two strings look alike. */
export function digestText(text: string): string {
  return digest(Buffer.from(text, "utf16le"));
}

class Instance {
  constructor(
    readonly codec: string,
    readonly data: unknown,
  ) {}
}

class Reference {
  constructor(readonly id: ObjectId) {}
}

/** Says what a ref counts as. It is asked in an order that does not depend on the order of fields. */
type RefHasher = (id: ObjectId) => string;

function spellPrimitive(value: unknown): string {
  if (typeof value === "string") return value.length > SHORT ? `text#${digestText(value)}` : JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  return Object.is(value, -0) ? "-0" : String(value);
}

/** Writes a value as a text that no other value has. */
class CanonicalWriter {
  /** Null for an object that is being spelled. */
  private readonly texts = new Map<object, string | null>();
  /** A number for each object that a cycle leads back to. */
  private readonly labels = new Map<object, number>();

  constructor(
    private readonly hashRef: RefHasher,
    private readonly keepsOrder = false,
  ) {}

  spell(value: unknown): string {
    if (typeof value !== "object" || value === null) return spellPrimitive(value);
    const known = this.texts.get(value);
    if (known) return known;
    if (known === null) {
      if (!this.labels.has(value)) this.labels.set(value, this.labels.size);
      return `*${this.labels.get(value)}`;
    }
    this.texts.set(value, null);
    const body = this.spellObject(value);
    const whole = this.labels.has(value) ? `&${this.labels.get(value)}${body}` : body;
    const text = whole.length > SHORT ? `#${digest(whole)}` : whole;
    this.texts.set(value, text);
    return text;
  }

  private spellObject(value: object): string {
    if (Array.isArray(value)) {
      const keys = Object.keys(value);
      const isDense = keys.length === value.length && (keys.length === 0 || keys.at(-1) === String(keys.length - 1));
      return isDense ? this.list("array", value) : this.fields(`array ${value.length}`, value, keys);
    }
    if (Object.getPrototypeOf(value) === Object.prototype) return this.fields("object", value, Object.keys(value));
    if (value instanceof Reference) return this.list("ref", [this.hashRef(value.id)]);
    if (value instanceof Instance) return this.list("instance", [value.codec, value.data]);
    const bytes = bytesOf(value);
    if (bytes) return this.list(value.constructor.name, [digest(bytes)]);
    if (types.isDate(value)) return this.list("date", [value.getTime()]);
    if (types.isRegExp(value)) return this.list("regexp", [value.source, value.flags]);
    if (types.isBoxedPrimitive(value)) return this.list("boxed", [value.valueOf()]);
    if (types.isMap(value)) return this.list("map", [...value].flat());
    if (types.isSet(value)) return this.list("set", value);
    if (!(value instanceof Error || types.isNativeError(value)))
      return this.fields("object", value, Object.keys(value));
    // Where an error was made is no part of what it says.
    const { base, fields } = errorParts(value);
    const keys = fields.flatMap(([key]) => (key === "stack" ? [] : key));
    return this.fields(`error ${base}`, value, keys);
  }

  private fields(kind: string, object: object, keys: string[]): string {
    const parts: unknown[] = [];
    for (const key of this.keepsOrder ? keys : keys.sort()) parts.push(key, Reflect.get(object, key));
    return this.list(kind, parts);
  }

  private list(kind: string, items: Iterable<unknown>): string {
    let text = `${kind}(`;
    for (const item of items) {
      text += `${this.spell(item)},`;
      if (text.length > LONG) text = `(#${digest(text)};`;
    }
    return `${text})`;
  }
}

/** For data that has no refs, and no instances that need a codec. */
export function hashData(data: unknown): string {
  return digest(new CanonicalWriter(String).spell(data));
}

/** For a value as it is stored. It needs no codec, and runs none. By default a ref counts as its id. */
export function hashValue(value: Encoded, hashRef: RefHasher = String, keepsOrder = false): string {
  if (unpackSmallFile(value.bytes) || isInPlace(value.bytes)) return digest(value.bytes);
  const decoded = decodeValue(value, (id) => new Reference(id), {
    owned: true,
    makeInstance: (codec, data) => new Instance(codec, data),
  });
  return digest(new CanonicalWriter(hashRef, keepsOrder).spell(decoded));
}

/** For the cache. The order of fields counts, since a task may show it. A ref counts as its place among the value's refs. */
export function hashContent(value: Encoded): string {
  const places = new Map(value.refs.map((id, place) => [id, `${place}`]));
  try {
    return hashValue(value, (id) => places.get(id) ?? id, true);
  } catch {
    // Its reader is told that it cannot be decoded.
    return digest(value.bytes);
  }
}
