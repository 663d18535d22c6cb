// heddle's BullMQ queues. Senders number what they send and send it again, so no job here is ever retried.
import { type JobJson, type Job, Queue } from "bullmq";
import type { Redis } from "ioredis";
import { KIB } from "../protocol/units.js";
import { createRedis, runScript } from "../store/redis.js";
import type { Settings } from "../config/settings.js";
import { sharedPrefix } from "../store/shards.js";
import { tryWithin } from "../support/time.js";
import { FetchOrder } from "./bullmq-order.js";
import { RepeatingWorker } from "./bullmq-repeat.js";
import { gatherWrites } from "./sockets.js";

/** Drivers' batches. */
export const BATCH_QUEUE = "batches";
/** Producers' messages. */
export const SUBMIT_QUEUE = "submit";

const LONGEST_KEPT_DATA = KIB;

/** Job data is JSON, so bytes travel as base64. */
interface PackedJob {
  partition: string;
  bytes: string;
}

const allowedPastMaxmemory = new WeakSet<Redis>();

/**
 * Lets BullMQ's scripts run on this connection when Redis is full. Batches, answers and the taking of messages are
 * what frees memory, and each has a bound of its own.
 */
function pastMaxmemory(redis: Redis): Redis {
  if (allowedPastMaxmemory.has(redis)) return redis;
  allowedPastMaxmemory.add(redis);
  const define = redis.defineCommand.bind(redis);
  redis.defineCommand = (name, { lua, ...rest }) =>
    define(name, { ...rest, lua: lua.startsWith("#!") ? lua : `#!lua flags=allow-oom\n${lua}` });
  return redis;
}

/** `redis` stays open when the queue is closed. */
export function openQueue(redis: Redis, cluster: string, name: string): Queue<PackedJob> {
  const queue = new Queue<PackedJob>(name, {
    connection: pastMaxmemory(redis),
    prefix: sharedPrefix(redis, cluster),
    skipVersionCheck: true,
    streams: { events: { maxLen: 0 } },
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
  });
  return queue.on("error", () => {});
}

/** A queue that producers use too, and whose settings are left to them. */
export function openForeignQueue(redis: Redis, cluster: string, name: string): Queue {
  return openAsProducer(pastMaxmemory(redis), cluster, name);
}

/** A full Redis refuses its jobs. */
export function openAsProducer(redis: Redis, cluster: string, name: string): Queue {
  const options = {
    connection: redis,
    prefix: sharedPrefix(redis, cluster),
    skipVersionCheck: true,
    skipMetasUpdate: true,
  };
  return new Queue(name, options).on("error", () => {});
}

export async function addPackedJob(queue: Queue<PackedJob>, partition: string, bytes: Buffer): Promise<void> {
  await queue.add("parcel", { partition, bytes: bytes.toString("base64") });
}

/** What each of a queue's keys starts with. */
export function queueKey(redis: Redis, cluster: string, name: string): string {
  return `${sharedPrefix(redis, cluster)}:${name}:`;
}

export async function removeQueue(redis: Redis, cluster: string, name: string): Promise<void> {
  await runScript(redis, "discard", [queueKey(redis, cluster, name)], []);
}

const written = new WeakMap<Job, string>();

class TextKeepingWorker extends RepeatingWorker {
  protected override createJob(stored: JobJson, id: string): Job {
    const job = super.createJob(stored, id);
    written.set(job, stored.data);
    return job;
  }
}

/** The JSON of a job from `consume`. In its `data`, BullMQ has already rounded any number that a double cannot hold. */
export function dataAsWritten(job: Job): string {
  return written.get(job) ?? "";
}

export interface Consumer {
  close(): Promise<void>;
}

/** With `shared`, jobs that a dead consumer had taken go to another. A queue with one consumer dies with it. */
export function consume(
  { redisUrl, cluster }: Pick<Settings, "redisUrl" | "cluster">,
  name: string,
  { concurrency, shared, inOrder }: { concurrency: number; shared: boolean; inOrder?: boolean },
  handle: (data: unknown, job: Job) => Promise<unknown>,
): Consumer {
  const connection = pastMaxmemory(createRedis(redisUrl, "patient"));
  connection.on("connect", () => gatherWrites(connection.stream));
  const running = new Set<Promise<unknown>>();
  const order = inOrder ? new FetchOrder(connection) : undefined;
  const work = (job: Job): Promise<unknown> => {
    const begin = async (): Promise<unknown> => handle(job.data, job);
    const result = (order?.inTurn(job.id as string, begin) ?? begin()).finally(() => running.delete(result));
    running.add(result);
    return result;
  };
  const worker = new TextKeepingWorker(name, work, {
    connection,
    prefix: sharedPrefix(connection, cluster),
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
  worker.on("completed", (job) => {
    // A receipt needs no copy of its message.
    const isKept = job.opts.removeOnComplete !== true;
    if (isKept && dataAsWritten(job).length > LONGEST_KEPT_DATA) job.updateData({}).catch(() => {});
  });
  return {
    async close() {
      // A plain close hangs while Redis is away, and cannot be forced afterwards.
      await tryWithin(300, Promise.allSettled(running));
      await tryWithin(500, worker.close(true));
      connection.disconnect();
    },
  };
}
