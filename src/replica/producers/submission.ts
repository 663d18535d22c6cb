// Makes of a valid message what a holder takes.
import { hash, randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { ingressUploader } from "../../protocol/durable.js";
import type { Original, Step, Submission } from "../../protocol/durable.js";
import { submissionProblem } from "../../protocol/envelopes.js";
import { RejectedError } from "../../protocol/errors.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { ParsedMessage } from "../../protocol/producer.js";
import { blobPrefix, identify } from "../../store/cluster.js";
import type { PartitionKeys } from "../../store/keys.js";
import type { S3Blobs } from "../../store/s3.js";
import { describeBytes } from "../../support/blobs.js";

export function hasLargeArguments({ steps }: ParsedMessage): boolean {
  return steps.some(({ args }) => args.length > INLINE_LIMIT);
}

/** Its steps, with the large arguments in S3. */
export async function uploadArguments(
  { steps }: ParsedMessage,
  { cluster, partition }: PartitionKeys,
  redis: Redis,
  blobs: S3Blobs,
  signal: AbortSignal,
): Promise<Step[]> {
  const [seconds] = await redis.time();
  const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
  const store = async (step: ParsedMessage["steps"][number]): Promise<Step> => {
    if (step.args.length <= INLINE_LIMIT) return step;
    const blob = describeBytes(
      `${prefix}${ingressUploader(partition, Number(seconds) * 1000)}/${randomUUID()}`,
      step.args,
    );
    await blobs.put(blob, step.args, signal);
    return { ...step, args: blob };
  };
  return Promise.all(steps.map(store));
}

export function submissionOf(
  message: ParsedMessage,
  key: string,
  steps: Step[],
  original: Original,
): Submission | RejectedError {
  const { deployment, version, ttl, retry, result, identity } = message;
  const fingerprint = hash("sha256", identity, "base64url").slice(0, 22);
  const submission: Submission = { deployment, version, key, fingerprint, ttl, retry, steps, result, original };
  const problem = submissionProblem(submission);
  return problem ? new RejectedError(`The message cannot be stored: ${problem}.`) : submission;
}
