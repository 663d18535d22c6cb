// An answer as its producer reads it.
import { draftAnswer, unwritable } from "../../handlers/views/results.js";
import type { Draft, ProducerAnswer } from "../../protocol/durable.js";
import type { Millis } from "../../protocol/ids.js";
import type { Answer } from "../../state/durable.js";
import type { S3Blobs } from "../../store/s3.js";

/** S3 takes no longer signature. */
const LONGEST_URL_SECONDS = 7 * 24 * 3600;

export async function signAnswer(
  { key, blob, contentType, lasts }: Extract<Draft, { blob: unknown }>,
  blobs: S3Blobs,
): Promise<ProducerAnswer> {
  const seconds = Math.min(LONGEST_URL_SECONDS, Math.max(1, Math.ceil(lasts / 1000)));
  return { key, ok: true, url: await blobs.signedUrl(blob, contentType, seconds), contentType, size: blob.size };
}

/** It never throws: a value that cannot be written is answered as an error. */
export async function renderAnswer(answer: Answer, blobs: S3Blobs, now: Millis): Promise<ProducerAnswer> {
  const draft = draftAnswer(answer, now);
  return "blob" in draft ? signAnswer(draft, blobs).catch((thrown: unknown) => unwritable(draft.key, thrown)) : draft;
}
