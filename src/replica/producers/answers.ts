// An answer as its producer reads it.
import { answerWith, failureJson } from "../../features/submissions/results.js";
import type { Draft, ProducerAnswer } from "../../protocol/submissions.js";
import { ObjectLostError } from "../../protocol/errors.js";
import type { S3Blobs } from "../../store/s3/blobs.js";

/** A value that cannot be written is answered as an error. It throws only while S3 or its credentials are away. */
export async function finishAnswer(draft: Draft, blobs: S3Blobs): Promise<ProducerAnswer> {
  if ("ok" in draft) return draft;
  const { key } = draft;
  if ("blob" in draft) {
    const { blob, contentType, lasts } = draft;
    const { url, expires } = await blobs.signedUrl(blob, contentType, lasts);
    return { key, ok: true, url, expires: expires.toISOString(), contentType, size: blob.size };
  }
  try {
    return answerWith(key, { bytes: await blobs.get(draft.spilled), refs: draft.refs });
  } catch (error) {
    if (error instanceof ObjectLostError) return failureJson(key, { code: error.code, message: error.message });
    throw error;
  }
}
