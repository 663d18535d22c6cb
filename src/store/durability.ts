// Waits until writes would outlast a failover of Redis, or a power loss.
import type { Redis } from "ioredis";
import { ConnectionError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { pause } from "../support/time.js";
import { listPartitions } from "./cluster.js";
import { clusterKeys, PartitionKeys } from "./keys.js";
import { mayPromote } from "./masters/connector.js";
import { isAtLeast, runScript, serverInfo } from "./redis.js";
import { ShardedRedis, shardOf } from "./shards.js";

/** How long a count of the replicas is trusted. Sentinels take longer than this to learn of a new one. */
const COUNT_LASTS: Millis = 1000;
/** WAIT holds up its connection, which has other work. */
const WAIT_SLICE: Millis = 50;
const LAG_NOTICE: Millis = 3000;
const FSYNC_SLICE: Millis = 3000;
const BROKEN = "Redis went away before its replicas had the write";

/** Runs `work` once at a time. A call gets a run that starts after it, and shares it with the calls of the meantime. */
function coalesce(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  const start = (): Promise<void> => {
    next = undefined;
    const run = work();
    running = run.catch(() => {});
    return run;
  };
  return () => (next ??= running.then(start));
}

/** Gives a test of whether `redis` has stayed connected since, and so is with the same server. */
function watchConnection(redis: Redis): () => boolean {
  const socket = redis.status === "ready" ? redis.stream : undefined;
  return () => socket === redis.stream && socket?.destroyed === false;
}

function mark(redis: Redis, key: string): Promise<unknown> {
  return runScript(redis, "mark", [key], []);
}

/** What is kept for a server's connection, made on first use. */
function forShard<T>(kept: Map<Redis, T>, shard: Redis, make: (shard: Redis) => T): T {
  if (!kept.has(shard)) kept.set(shard, make(shard));
  return kept.get(shard) as T;
}

export function unconfirmed(why: string): ConnectionError {
  return new ConnectionError(`${why}, so the outcome is unknown. Send it again: under the same key, it runs once.`);
}

/** Waits for the replicas of the shared keys' server. In a Redis Cluster, `of` gives that of a partition's server. */
export class Replication {
  private readonly shards = new Map<Redis, Replication>();
  private count = { replicas: 0, until: 0, isConnected: (): boolean => false };
  private canFailOver: boolean;
  private readonly round = coalesce(() => this.waitForReplicas());

  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
    private readonly onLag: (text: string) => void = () => {},
    private readonly markKey = clusterKeys(redis, cluster).mark,
  ) {
    this.canFailOver = mayPromote(redis) !== undefined;
    this.shards.set(redis, this);
  }

  of(keys: PartitionKeys): Replication {
    const make = (shard: Redis): Replication => new Replication(shard, this.cluster, this.onLag, keys.table("mark"));
    return forShard(this.shards, shardOf(this.redis, keys), make);
  }

  /** `confirm`, for a write to the shared keys or to any partition. */
  async confirmAll(): Promise<void> {
    await Promise.all([this.confirm(), this.redis instanceof ShardedRedis && this.confirmPartitions()]);
  }

  private async confirmPartitions(): Promise<void> {
    const { redis, cluster } = this;
    const others = (await listPartitions(redis, cluster)).map((name) => this.of(new PartitionKeys(cluster, name)));
    // Their connections may be new.
    await Promise.all(others.map((each) => each.redis.ping().then(() => each.confirm())));
  }

  /**
   * Resolves once Redis's replicas have all that it has now, and at once if it has none. Call it as soon as a write is
   * answered. It rejects if the connection breaks, since the next may lead to a server that lacks the write.
   */
  async wait(): Promise<void> {
    if (this.knownCount() === 0) return;
    const isConnected = watchConnection(this.redis);
    await this.round().catch((error: unknown) => {
      if (isConnected()) throw error;
    });
    if (this.canFailOver && !isConnected()) throw new ConnectionError(`${BROKEN}.`);
  }

  /** `wait`, with an error for the one who asked for the write. */
  confirm(): Promise<void> {
    return this.wait().catch((error: unknown) => {
      throw error instanceof ConnectionError ? unconfirmed(BROKEN) : error;
    });
  }

  private knownCount(): number | undefined {
    const { replicas, until, isConnected } = this.count;
    if (performance.now() >= until || !isConnected()) return undefined;
    // The master does not count a replica whose link is down, but it may still be promoted.
    return Math.max(replicas, mayPromote(this.redis) ? 1 : 0);
  }

  private async countReplicas(): Promise<void> {
    const isConnected = watchConnection(this.redis);
    const info = await serverInfo(this.redis, "replication");
    const replicas = [...info].filter(([name, value]) => /^slave\d+$/.test(name) && /state=online/.test(value)).length;
    this.canFailOver ||= replicas > 0;
    this.count = { replicas, until: performance.now() + COUNT_LASTS, isConnected };
  }

  private async waitForReplicas(): Promise<void> {
    const { redis } = this;
    const isConnected = watchConnection(redis);
    let noticeAt = performance.now() + LAG_NOTICE;
    let marked: Promise<unknown> | undefined;
    while (isConnected()) {
      const needed = this.knownCount();
      if (needed === 0) return;
      if (needed === undefined) {
        await this.countReplicas();
        continue;
      }
      await (marked ??= mark(redis, this.markKey));
      const have = await redis.wait(needed, WAIT_SLICE);
      if (have >= needed) return;
      if (performance.now() > noticeAt) {
        noticeAt = Infinity;
        this.onLag(`Acknowledgements wait for Redis's replicas: ${have} of ${needed} have the last writes.`);
      }
      await pause(WAIT_SLICE);
    }
  }
}

/** Waits for Redis's disk. `of` is as in `Replication`. */
export class Fsync {
  private readonly shards = new Map<Redis, Fsync>();
  private readonly round = coalesce(() => this.waitForDisk());

  /** `writer` makes the writes. `waiter` is held up for a second at a time. Both must be patient. */
  constructor(
    private readonly writer: Redis,
    private readonly waiter: Redis,
    private readonly cluster: string,
    private readonly markKey = clusterKeys(writer, cluster).mark,
  ) {
    this.shards.set(writer, this);
  }

  of(keys: PartitionKeys): Fsync {
    const make = (shard: Redis): Fsync =>
      new Fsync(shard, shardOf(this.waiter, keys), this.cluster, keys.table("mark"));
    return forShard(this.shards, shardOf(this.writer, keys), make);
  }

  /** True once all that Redis has now is on its disk, or if it cannot tell. False if that may have been lost. */
  async wait(): Promise<boolean> {
    const connections = [watchConnection(this.writer)];
    if (this.waiter.status !== "ready") await this.waiter.ping().catch(() => {});
    connections.push(watchConnection(this.waiter));
    return this.round().then(
      () => connections.every((isConnected) => isConnected()),
      () => false,
    );
  }

  private async waitForDisk(): Promise<void> {
    const { waiter } = this;
    const info = await serverInfo(waiter, "server", "persistence");
    if (info.get("aof_enabled") !== "1" || !isAtLeast(info, 7, 2)) return;
    await mark(waiter, this.markKey);
    while (((await waiter.call("WAITAOF", 1, 0, FSYNC_SLICE)) as number[])[0] === 0) {
      // With "appendfsync no" the wait would never end. Managed servers do not tell.
      const setting = await waiter.config("GET", "appendfsync").catch(() => "");
      if (!/everysec|always/.test(String(setting))) return;
    }
  }
}
