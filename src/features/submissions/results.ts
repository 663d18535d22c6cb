// What a producer is told of a key, through a broker or over HTTP.
import { HeddleError, type ErrorRecord } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { Blob } from "../../protocol/messages.js";
import type { Draft, ProducerAnswer } from "../../protocol/submissions.js";
import { REF_MARKER } from "../../protocol/values/cloning/stand-ins.js";
import { unpackSmallFile } from "../../protocol/values/files.js";
import { toJson } from "../../protocol/values/json.js";
import { decodeValue, type Encoded } from "../../protocol/values/values.js";
import { idsOf } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import type { Answer } from "./state.js";

/** A small value can stand for any amount of JSON, and this is written by the leader. */
const LONGEST_JSON = 1_000_000;

export type TicketOutcome = { objects: readonly ObjectRecord[] } | { error: ErrorRecord };

export function failureJson<Key>(
  key: Key,
  { code, message }: ErrorRecord,
): { key: Key; ok: false; error: ErrorRecord } {
  return { key, ok: false, error: { code, message } };
}

function unwritable(key: string, thrown: unknown): ReturnType<typeof failureJson<string>> {
  const message =
    thrown instanceof HeddleError ? thrown.message : `The result cannot be written as JSON: ${String(thrown)}.`;
  return failureJson(key, { code: "REJECTED", message });
}

function decode(encoded: Encoded): unknown {
  return (
    unpackSmallFile(encoded.bytes)?.content ?? decodeValue(encoded, (id) => ({ [REF_MARKER]: id }), { asData: true })
  );
}

function valueOf(object: ObjectRecord): unknown {
  const { state } = canonical(object);
  if (state.kind === "list") return state.members.map(valueOf);
  if (state.kind !== "inline") throw new Error(`it is ${state.kind}`);
  return decode({ bytes: state.bytes, refs: idsOf(state.contains) });
}

/** A value that would be in Redis if that had had room. */
export function spilledValue(object: ObjectRecord): { spilled: Blob; refs: ObjectId[] } | undefined {
  const { state } = canonical(object);
  if (state.kind !== "blob" || state.home || state.blob.file || state.blob.size > INLINE_LIMIT) return undefined;
  return { spilled: state.blob, refs: idsOf(state.contains) };
}

export function answerWith(key: string, encoded: Encoded): ProducerAnswer {
  try {
    return { key, ok: true, value: toJson(decode(encoded), LONGEST_JSON) };
  } catch (thrown) {
    return unwritable(key, thrown);
  }
}

/** It never throws: a value that cannot be written is answered as an error. */
export function draftAnswer(answer: Pick<Answer, "key" | "expires"> & TicketOutcome, now: number): Draft {
  const { key, expires } = answer;
  if ("error" in answer) return failureJson(key, answer.error);
  const [first, type] = answer.objects as [ObjectRecord, ObjectRecord?];
  const spilled = !type && spilledValue(first);
  if (spilled) return { key, ...spilled };
  try {
    if (!type || first.state.kind !== "blob") return { key, ok: true, value: toJson(valueOf(first), LONGEST_JSON) };
    return { key, blob: first.state.blob, contentType: valueOf(type) as string, lasts: expires - now };
  } catch (thrown) {
    return unwritable(key, thrown);
  }
}
