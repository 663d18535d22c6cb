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

/** Reads the memory of a partition's server. In a Redis Cluster, that with BullMQ's queues counts if it is fuller. */
export class MemoryGauge {
  private shared: Memory | undefined;
  private reading: Promise<unknown> | undefined;

  constructor(
    private readonly redis: Redis,
    private readonly keys: PartitionKeys,
  ) {}

  async read(): Promise<Memory> {
    const shard = shardOf(this.redis, this.keys);
    // The partition goes on while that other shard is silent.
    if (shard !== this.redis)
      this.reading ??= readMemory(this.redis)
        .then(
          (memory) => (this.shared = memory),
          () => {},
        )
        .finally(() => (this.reading = undefined));
    const own = await readMemory(shard);
    const { shared = own } = this;
    return shared.used / shared.limit > own.used / own.limit ? shared : own;
  }
}

/** How long a reading stays good: the less room is left, the shorter. */
export function memoryInterval({ used, limit }: Memory): Millis {
  return Math.min(INTERVAL.most, Math.max(INTERVAL.least, (limit / 2 - used) / BYTES_PER_MILLI));
}
