// Values as producers see them: JSON, with `$` forms for what JSON lacks.
import { types } from "node:util";
import { RejectedError } from "../errors.js";
import { numberJson } from "./numbers.js";
import { REF_MARKER } from "./values.js";

const TAGS = ["$bytes", "$date", "$bigint", "$float", "$literal", "$object", "$task", "$file", "$ref"] as const;
type Tag = (typeof TAGS)[number];

export function tagIn(object: object): Tag | undefined {
  return TAGS.find((tag) => Object.hasOwn(object, tag));
}

export function bytesOf(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return types.isAnyArrayBuffer(value) ? new Uint8Array(value) : undefined;
}

/** Whether a value is plain bytes, unlike an array of wider numbers. */
export function isBinary(value: unknown): boolean {
  return (
    types.isUint8Array(value) ||
    types.isUint8ClampedArray(value) ||
    types.isDataView(value) ||
    types.isAnyArrayBuffer(value)
  );
}

/** In characters. They stand for time and memory too, which a small value that repeats its parts could take without end. */
const COST = { value: 8, container: 20 };

interface Walk {
  ancestors: Set<object>;
  /** Roughly, the characters that it may still write. */
  left: number;
  /** How many of the ancestors are errors. */
  errors: number;
}

function spend(walk: Walk, length: number): void {
  if ((walk.left -= length) >= 0) return;
  throw new RejectedError(
    "The result is too large as JSON, which spells out repeated parts and holes. Return less, or bytes.",
  );
}

function shownOf(error: Error): object {
  const keys = ["name", "message", ...Object.keys(error), "cause", "errors"].filter((key) => key in error);
  return Object.fromEntries(keys.map((key) => [key, Reflect.get(error, key)]));
}

function convert(value: unknown, walk: Walk): unknown {
  const { ancestors } = walk;
  spend(walk, COST.value + (typeof value === "string" ? value.length : (bytesOf(value)?.length ?? 0)));
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (typeof value === "number") return numberJson(value);
  if (typeof value !== "object" || value === null) return value;
  if (types.isDate(value)) return Number.isNaN(+value) ? null : { $date: value.toISOString() };
  if (isBinary(value)) {
    const { buffer, byteOffset, byteLength } = bytesOf(value) as Uint8Array;
    return { $bytes: Buffer.from(buffer, byteOffset, byteLength).toString("base64") };
  }
  if (types.isRegExp(value)) return convert(String(value), walk);
  if (types.isBoxedPrimitive(value)) return convert(value.valueOf(), walk);
  if (Object.hasOwn(value, REF_MARKER)) return { $ref: Reflect.get(value, REF_MARKER) as string };
  if (ancestors.has(value)) {
    // A library's error often leads back to itself, which is nothing that its user could mend.
    if (walk.errors > 0) return "[Circular]";
    throw new RejectedError("The result contains itself, which JSON cannot say. Return a tree.");
  }
  spend(walk, COST.container);
  ancestors.add(value);
  const inner = (item: unknown): unknown => convert(item, walk);
  const isRecord = types.isMap(value)
    ? [...value.keys()].every((key) => typeof key === "string")
    : !(Symbol.iterator in value);
  let json: object;
  if (value instanceof Error || types.isNativeError(value)) {
    walk.errors++;
    json = inner(shownOf(value)) as object;
    walk.errors--;
  } else if (isRecord) {
    const entries = types.isMap(value) ? [...(value as Map<string, unknown>)] : Object.entries(value);
    json = Object.fromEntries(entries.map(([key, item]) => (spend(walk, key.length), [key, inner(item)]))) as object;
    if (tagIn(json)) json = { $literal: json };
  } else {
    json = Array.from(value as Iterable<unknown>, inner);
  }
  ancestors.delete(value);
  return json;
}

/** What `JSON.stringify` can write without loss of meaning. Throws `RejectedError` for a cycle, and past about `length`. */
export function toJson(value: unknown, length = 2 ** 28): unknown {
  return convert(value, { ancestors: new Set(), left: length, errors: 0 }) ?? null;
}
