// What a producer is told of a key, through a broker or over HTTP.
import type { Draft } from "../../protocol/durable.js";
import { HeddleError } from "../../protocol/errors.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import { unpackSmallFile } from "../../protocol/files.js";
import { toJson } from "../../protocol/json.js";
import { decodeValue, REF_MARKER } from "../../protocol/values.js";
import type { Answer } from "../../state/durable.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";

/** A small value can stand for any amount of JSON, and this is written by the lock's holder. */
const LONGEST_JSON = 1_000_000;

export function failureJson<Key>(
  key: Key,
  { code, message }: ErrorRecord,
): { key: Key; ok: false; error: ErrorRecord } {
  return { key, ok: false, error: { code, message } };
}

export function unwritable(key: string, thrown: unknown): ReturnType<typeof failureJson<string>> {
  const message =
    thrown instanceof HeddleError ? thrown.message : `The result cannot be written as JSON: ${String(thrown)}.`;
  return failureJson(key, { code: "REJECTED", message });
}

function valueOf(object: ObjectRecord): unknown {
  const { state } = canonical(object);
  if (state.kind === "list") return state.members.map(valueOf);
  if (state.kind !== "inline") throw new Error(`it is ${state.kind}`);
  const small = unpackSmallFile(state.bytes);
  if (small) return small.content;
  return decodeValue({ bytes: state.bytes, refs: state.contains.map(({ id }) => id) }, (id) => ({ [REF_MARKER]: id }));
}

/** It never throws: a value that cannot be written is answered as an error. */
export function draftAnswer(
  { key, objects, error, expires }: Pick<Answer, "key" | "objects" | "error" | "expires">,
  now: number,
): Draft {
  if (error) return failureJson(key, error);
  const [first, type] = objects as [ObjectRecord, ObjectRecord?];
  try {
    if (!type || first.state.kind !== "blob") return { key, ok: true, value: toJson(valueOf(first), LONGEST_JSON) };
    return { key, blob: first.state.blob, contentType: valueOf(type) as string, lasts: expires - now };
  } catch (thrown) {
    return unwritable(key, thrown);
  }
}
