// How much of its memory Redis uses.
import type { Redis } from "ioredis";
import type { Millis } from "../protocol/ids.js";
import { KIB } from "../protocol/units.js";
import type { Memory } from "../state/credit.js";
import type { PartitionKeys } from "./keys.js";
import { serverInfo } from "./redis.js";
import { shardOf } from "./shards.js";

/** Without a `maxmemory`. A snapshot forks Redis, and the two may come to need as much again. */
const SHARE_OF_MACHINE = 0.5;
/** Redis is not filled faster than this. */
const BYTES_PER_MILLI = 500 * KIB;
const INTERVAL = { least: 20, most: 2000 };

export async function readMemory(redis: Redis): Promise<Memory> {
  const info = await serverInfo(redis, "memory");
  const field = (name: string): number => Number(info.get(name) ?? 0);
  return {
    used: field("used_memory") - field("mem_not_counted_for_evict"),
    limit: field("maxmemory") || SHARE_OF_MACHINE * field("total_system_memory") || Infinity,
  };
}

/** In a Redis Cluster, that of the partition's shard or of the one with BullMQ's queues, whichever is fuller. */
export async function memoryFor(redis: Redis, keys: PartitionKeys): Promise<Memory> {
  const readings = await Promise.all([...new Set([shardOf(redis, keys), redis])].map(readMemory));
  return readings.reduce((a, b) => (b.used / b.limit > a.used / a.limit ? b : a));
}

/** How long a reading stays good: the less room is left, the shorter. */
export function memoryInterval({ used, limit }: Memory): Millis {
  return Math.min(INTERVAL.most, Math.max(INTERVAL.least, (limit / 2 - used) / BYTES_PER_MILLI));
}
