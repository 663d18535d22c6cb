import type { Redis } from "ioredis";
import { z } from "zod";
import { BATCH_QUEUE, consume } from "../broker/bullmq.js";
import type { Consumer } from "../broker/bullmq.js";
import { RejectedError } from "../protocol/errors.js";
import { NAME_PATTERN } from "../protocol/ids.js";
import { openEnvelope } from "../protocol/schemas.js";
import { PartitionKeys } from "../store/keys.js";
import { appendToInbox } from "../store/partition.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../support/settings.js";

const parcel = z.object({ partition: z.string().regex(NAME_PATTERN), bytes: z.string() });

/** Moves drivers' envelopes from BullMQ to their partitions' inboxes. Every replica does, holder or not. */
export function startIngress(redis: Redis, settings: Settings, log: Log): Consumer {
  return consume(settings, BATCH_QUEUE, { concurrency: 4, shared: true }, async (data) => {
    try {
      const { data: valid } = parcel.safeParse(data);
      if (!valid) throw new RejectedError(`Its data is not { partition, bytes }.`);
      const envelope = Buffer.from(valid.bytes, "base64");
      openEnvelope(envelope);
      await appendToInbox(redis, new PartitionKeys(settings.cluster, valid.partition), envelope);
    } catch (error) {
      if (error instanceof RejectedError) log.warn(`A job of queue "${BATCH_QUEUE}" was rejected. ${error.message}`);
      throw error;
    }
  });
}
