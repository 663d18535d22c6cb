// Makes of a valid message what a leader takes.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { ingressUploader, type Original, type Step, type Submission } from "../../protocol/submissions.js";
import { submissionProblem } from "../../protocol/wire/envelopes.js";
import { RejectedError } from "../../protocol/errors.js";
import { digest } from "../../protocol/values/hash.js";
import { uploadFolder } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { ParsedMessage } from "../../protocol/producers/producer.js";
import { blobPrefix, identify } from "../../store/cluster.js";
import { readLineage } from "../../store/generations.js";
import type { PartitionKeys } from "../../store/keys.js";
import type { S3Blobs } from "../../store/s3/blobs.js";
import { describeBytes } from "../../support/blobs.js";

export function hasLargeArguments({ steps }: ParsedMessage, limit = INLINE_LIMIT): boolean {
  return steps.some(({ args }) => args.length > limit);
}

/** Its steps, with the large arguments in S3. */
export async function uploadArguments(
  { steps }: ParsedMessage,
  { cluster, partition }: PartitionKeys,
  redis: Redis,
  blobs: S3Blobs,
  signal: AbortSignal,
  limit = INLINE_LIMIT,
): Promise<Step[]> {
  const [seconds] = await redis.time();
  const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
  const { current } = await readLineage(redis, cluster);
  const folder = uploadFolder(ingressUploader(partition, Number(seconds) * 1000), current);
  const store = async (step: ParsedMessage["steps"][number]): Promise<Step> => {
    if (step.args.length <= limit) return step;
    const blob = describeBytes(prefix + folder + randomUUID(), step.args);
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
  const { deployment, version, ttl, isBrief, retry, result, identity, hash, send } = message;
  const fingerprint = digest(identity);
  const submission: Submission = {
    deployment,
    version,
    key,
    hash,
    fingerprint,
    ttl,
    isBrief,
    retry,
    steps,
    result,
    original,
    // A broker may deliver it twice.
    ...(send && { send: { id: send.id ?? original.messageId } }),
  };
  const problem = submissionProblem(submission);
  return problem ? new RejectedError(`The message cannot be stored: ${problem}.`) : submission;
}
