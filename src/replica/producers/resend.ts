import type { Redis } from "ioredis";
import { AmqpPublisher } from "../../broker/amqp-publisher.js";
import { Amqp } from "../../broker/amqp.js";
import { openForeignQueue, SUBMIT_QUEUE } from "../../broker/bullmq.js";
import { clusterSecret } from "../../store/cluster.js";
import type { DeadLetter, DeadLetters } from "../../store/dead-letters.js";
import { SILENT } from "../../support/log.js";
import type { Settings } from "../../config/settings.js";
import { republish } from "./republish.js";

/** Publishes dead letters again. Each is removed only once its broker has it. */
export async function resendLetters(
  { redis, settings }: { redis: Redis; settings: Settings },
  letters: DeadLetters,
  chosen: DeadLetter[],
): Promise<void> {
  const { amqpUrl, cluster } = settings;
  const amqp = amqpUrl && chosen.some(({ broker }) => broker === "amqp") ? await Amqp.open(amqpUrl, SILENT) : undefined;
  const queue = openForeignQueue(redis, cluster, SUBMIT_QUEUE);
  const brokers = {
    cluster,
    queue: () => queue,
    secret: () => clusterSecret(redis, cluster),
    publisher: amqp && new AmqpPublisher(amqp),
  };
  try {
    for (const letter of chosen) {
      await republish({ ...letter, body: await letters.bodyOf(letter) }, SUBMIT_QUEUE, brokers);
      await letters.remove([letter]);
    }
  } finally {
    await Promise.all([amqp?.close(), queue.close()]);
  }
}
