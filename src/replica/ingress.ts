import type { Redis } from "ioredis";
import { z } from "zod";
import { consumeAmqp } from "../broker/amqp-consumer.js";
import { amqpQueueName, type Amqp, CLASSIC_QUEUE } from "../broker/amqp.js";
import { BATCH_QUEUE, consume, type Consumer } from "../broker/bullmq.js";
import { isSignature, SIGNATURE_HEADER, signBatch } from "../broker/signature.js";
import { openEnvelope } from "../protocol/wire/envelopes.js";
import { RejectedError } from "../protocol/errors.js";
import { NAME_PATTERN } from "../protocol/ids.js";
import { PROTOCOL_VERSION } from "../protocol/messages.js";
import { clusterSecret } from "../store/cluster.js";
import { PartitionKeys } from "../store/keys.js";
import { appendToInbox } from "../store/partition.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../config/settings.js";
import type { Leader } from "./leader.js";

/** Each waits for its commit, so this is the most drivers' batches that one step gets from a broker. */
const IN_HAND = 32;
const packedJob = z.object({
  partition: z.string().regex(NAME_PATTERN),
  bytes: z.union([z.string(), z.instanceof(Buffer)]),
});

/** Takes drivers' envelopes from the brokers: to the partition's leader if this replica is that, and else to its inbox. */
export function startIngress(
  redis: Redis,
  amqp: Amqp | undefined,
  settings: Settings,
  log: Log,
  leaderOf: (partition: string) => Leader | undefined,
): Consumer {
  let secret: string | undefined;

  async function checkSignature(given: unknown, partition: string, envelope: Buffer): Promise<void> {
    const isSignedWith = (key: string): boolean => isSignature(given, signBatch(partition, envelope, key));
    // A Redis that was emptied has another secret.
    if ((secret && isSignedWith(secret)) || isSignedWith((secret = await clusterSecret(redis, settings.cluster))))
      return;
    throw new RejectedError(`No driver of this cluster has signed it. Producers publish to the queue "submit".`);
  }

  /** Whoever can add a BullMQ job can write to Redis, so only what comes through RabbitMQ has `headers` to check. */
  async function forward(data: unknown, headers?: Record<string, unknown>): Promise<void> {
    try {
      const { data: valid } = packedJob.safeParse(data);
      if (!valid) throw new RejectedError(`Its data is not { partition, bytes }.`);
      const envelope = typeof valid.bytes === "string" ? Buffer.from(valid.bytes, "base64") : valid.bytes;
      const opened = openEnvelope(envelope);
      // The core only tells such a sender that the versions differ.
      const isOtherRelease = opened.kind === "hello" && opened.protocol !== PROTOCOL_VERSION;
      if (headers && !isOtherRelease) await checkSignature(headers[SIGNATURE_HEADER], valid.partition, envelope);
      if (await leaderOf(valid.partition)?.take(envelope)) return;
      await appendToInbox(redis, new PartitionKeys(settings.cluster, valid.partition), envelope);
    } catch (error) {
      if (error instanceof RejectedError) log.warn(`A job of queue "${BATCH_QUEUE}" was rejected. ${error.message}`);
      throw error;
    }
  }
  const fromBullmq = consume(settings, BATCH_QUEUE, { concurrency: IN_HAND, shared: true }, (data) => forward(data));
  const fromAmqp =
    amqp &&
    consumeAmqp(amqp, {
      queue: amqpQueueName(settings.cluster, BATCH_QUEUE),
      options: CLASSIC_QUEUE,
      prefetch: IN_HAND,
      // What fails is dropped, as from BullMQ: its sender repeats it.
      handle: ({ properties, content }) =>
        forward({ partition: properties.type, bytes: content }, properties.headers ?? {}).catch(() => {}),
    });
  return { close: async () => void (await Promise.all([fromBullmq.close(), fromAmqp?.close()])) };
}
