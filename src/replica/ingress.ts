import type { Redis } from "ioredis";
import { z } from "zod";
import { consumeAmqp } from "../broker/amqp-consumer.js";
import { amqpQueueName, EXPENDABLE } from "../broker/amqp.js";
import type { Amqp } from "../broker/amqp.js";
import { BATCH_QUEUE, consume } from "../broker/bullmq.js";
import type { Consumer } from "../broker/bullmq.js";
import { openEnvelope } from "../protocol/envelopes.js";
import { RejectedError } from "../protocol/errors.js";
import { NAME_PATTERN } from "../protocol/ids.js";
import { PartitionKeys } from "../store/keys.js";
import { appendToInbox } from "../store/partition.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../support/settings.js";

const IN_HAND = 4;
const parcel = z.object({
  partition: z.string().regex(NAME_PATTERN),
  bytes: z.union([z.string(), z.instanceof(Buffer)]),
});

/** Moves drivers' envelopes from the brokers to their partitions' inboxes. Every replica does, holder or not. */
export function startIngress(redis: Redis, amqp: Amqp | undefined, settings: Settings, log: Log): Consumer {
  async function forward(data: unknown): Promise<void> {
    try {
      const { data: valid } = parcel.safeParse(data);
      if (!valid) throw new RejectedError(`Its data is not { partition, bytes }.`);
      const envelope = typeof valid.bytes === "string" ? Buffer.from(valid.bytes, "base64") : valid.bytes;
      openEnvelope(envelope);
      await appendToInbox(redis, new PartitionKeys(settings.cluster, valid.partition), envelope);
    } catch (error) {
      if (error instanceof RejectedError) log.warn(`A job of queue "${BATCH_QUEUE}" was rejected. ${error.message}`);
      throw error;
    }
  }
  const fromBullmq = consume(settings, BATCH_QUEUE, { concurrency: IN_HAND, shared: true }, forward);
  const fromAmqp =
    amqp &&
    consumeAmqp(amqp, {
      queue: amqpQueueName(settings.cluster, BATCH_QUEUE),
      options: EXPENDABLE,
      prefetch: IN_HAND,
      // What fails is dropped, as from BullMQ: its sender repeats it.
      handle: ({ properties, content }) => forward({ partition: properties.type, bytes: content }).catch(() => {}),
    });
  return { close: async () => void (await Promise.all([fromBullmq.close(), fromAmqp?.close()])) };
}
