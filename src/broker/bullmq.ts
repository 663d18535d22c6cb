// heddle's BullMQ queues. Senders number what they send and send it again, so no job here is ever retried.
import { Queue, Worker } from "bullmq";
import type { Job } from "bullmq";
import type { Redis } from "ioredis";
import type { Address } from "../protocol/ids.js";
import { createRedis, runScript } from "../store/redis.js";
import type { Settings } from "../support/settings.js";
import { tryWithin } from "../support/time.js";
import { gatherWrites } from "./sockets.js";

/** Drivers' batches. */
export const BATCH_QUEUE = "batches";

/** Job data is JSON, so bytes travel as base64. */
export interface Parcel {
  partition: string;
  bytes: string;
}

export function nodeQueueName(partition: string, address: Address): string {
  return `node-${partition}.${address}`;
}

/** The addresses of the partition's nodes that have any key of a queue. One may come more than once. */
export async function* findNodeQueues(redis: Redis, cluster: string, partition: string): AsyncGenerator<Address> {
  const prefix = `${cluster}:${nodeQueueName(partition, "" as Address)}`;
  for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 1000 }) as AsyncIterable<string[]>) {
    yield* new Set(keys.map((key) => key.slice(prefix.length).split(":", 1)[0] as Address));
  }
}

/** `redis` stays open when the queue is closed. */
export function openQueue<Data = Parcel>(redis: Redis, cluster: string, name: string): Queue<Data> {
  const queue = new Queue<Data>(name, {
    connection: redis,
    prefix: cluster,
    skipVersionCheck: true,
    streams: { events: { maxLen: 0 } },
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
  });
  return queue.on("error", () => {});
}

/** A queue that producers use too, and whose settings are left to them. */
export function openForeignQueue(redis: Redis, cluster: string, name: string): Queue {
  const options = { connection: redis, prefix: cluster, skipVersionCheck: true, skipMetasUpdate: true };
  return new Queue(name, options).on("error", () => {});
}

export async function sendParcel(queue: Queue<Parcel>, partition: string, bytes: Buffer): Promise<void> {
  await queue.add("parcel", { partition, bytes: bytes.toString("base64") });
}

export async function removeQueue(redis: Redis, cluster: string, name: string): Promise<void> {
  await runScript(redis, "discard", [`${cluster}:${name}:`], []);
}

export interface Consumer {
  close(): Promise<void>;
}

/** With `shared`, jobs that a dead consumer had taken go to another. A queue with one consumer dies with it. */
export function consume(
  { redisUrl, cluster }: Pick<Settings, "redisUrl" | "cluster">,
  name: string,
  { concurrency, shared }: { concurrency: number; shared: boolean },
  handle: (data: unknown, job: Job) => Promise<unknown>,
): Consumer {
  const connection = createRedis(redisUrl, "patient");
  connection.on("connect", () => gatherWrites(connection.stream));
  const running = new Set<Promise<unknown>>();
  const work = (job: Job): Promise<unknown> => {
    const result = handle(job.data, job).finally(() => running.delete(result));
    running.add(result);
    return result;
  };
  const worker = new Worker(name, work, {
    connection,
    prefix: cluster,
    concurrency,
    skipVersionCheck: true,
    skipStalledCheck: !shared,
    lockDuration: shared ? 5000 : 3_600_000,
    stalledInterval: 5000,
    maxStalledCount: 1_000_000,
    runRetryDelay: 200,
    // For producers' jobs that do not say, so that receipts do not pile up.
    removeOnComplete: { count: 1000 },
  });
  worker.on("error", () => {});
  return {
    async close() {
      // A plain close hangs while Redis is away, and cannot be forced afterwards.
      await tryWithin(300, Promise.allSettled(running));
      await tryWithin(500, worker.close(true));
      connection.disconnect();
    },
  };
}
