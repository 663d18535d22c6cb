// An answer as its producer reads it.
import { HeddleError } from "../../protocol/errors.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import { unpackSmallFile } from "../../protocol/files.js";
import type { Millis } from "../../protocol/ids.js";
import { toJson } from "../../protocol/json.js";
import { decodeValue, REF_MARKER } from "../../protocol/values.js";
import type { Answer } from "../../state/durable.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import type { S3Blobs } from "../../store/s3.js";

/** S3 takes no longer signature. */
const LONGEST_URL_SECONDS = 7 * 24 * 3600;
/** A small value can stand for any amount of JSON, and this is written by the lock's holder. */
const LONGEST_JSON = 1_000_000;

export function failureJson(key: string | null, { code, message }: ErrorRecord): object {
  return { key, ok: false, error: { code, message } };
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
export async function renderAnswer(
  { key, objects, error, expires }: Answer,
  blobs: S3Blobs,
  now: Millis,
): Promise<object> {
  if (error) return failureJson(key, error);
  const [first, type] = objects as [ObjectRecord, ObjectRecord?];
  try {
    if (!type || first.state.kind !== "blob") return { key, ok: true, value: toJson(valueOf(first), LONGEST_JSON) };
    const { blob } = first.state;
    const contentType = valueOf(type) as string;
    const seconds = Math.min(LONGEST_URL_SECONDS, Math.max(1, Math.ceil((expires - now) / 1000)));
    return { key, ok: true, url: await blobs.signedUrl(blob, contentType, seconds), contentType, size: blob.size };
  } catch (thrown) {
    const message =
      thrown instanceof HeddleError ? thrown.message : `The result cannot be written as JSON: ${String(thrown)}.`;
    return failureJson(key, { code: "REJECTED", message });
  }
}
