// A Redis Cluster, as one connection for each hash tag. ioredis's own client of a cluster may send a command twice, and
// hides which server it went to. A commit needs the first not to happen, and WAIT needs the second.
import { Command, Redis, type RedisOptions } from "ioredis";
import { followingOptions } from "./masters/connector.js";
import { readSlots } from "./masters/slots.js";
import { explainingOutages } from "./outages.js";

/** The hash tag of what all partitions share. No partition has such a name. */
const SHARED_TAG = "{_shared}";

function slotOf(key: string): number {
  return new Command("get", [key]).getSlot() as number;
}

const SHARED_SLOT = slotOf(SHARED_TAG);

/** It is the connection for the shared keys, and passes commands on a partition's keys to another. */
export class ShardedRedis extends Redis {
  private readonly others = new Map<number, Redis>();
  private isClosed = false;

  constructor(
    private readonly url: string,
    private readonly common: RedisOptions,
  ) {
    super({ ...common, ...followingOptions(url, SHARED_SLOT), replyMapping: "legacy" });
  }

  override sendCommand(...args: Parameters<Redis["sendCommand"]>): unknown {
    const [command] = args;
    const redis = this.at(command.getSlot() ?? SHARED_SLOT);
    return redis === this ? super.sendCommand(...args) : redis.sendCommand(...args);
  }

  override disconnect(reconnect = false): void {
    super.disconnect(reconnect);
    if (reconnect) return;
    this.isClosed = true;
    for (const other of this.others.values()) other.disconnect();
  }

  at(slot: number): Redis {
    if (slot === SHARED_SLOT) return this;
    return this.others.get(slot) ?? this.open(slot);
  }

  private open(slot: number): Redis {
    // Its first commands wait for it, as they would have for this one.
    const redis = new Redis({ ...this.common, ...followingOptions(this.url, slot), enableOfflineQueue: true });
    const settle = (): void => void (redis.options.enableOfflineQueue = this.common.enableOfflineQueue ?? true);
    redis.once("ready", settle).once("close", settle);
    redis.on("error", () => {}).setMaxListeners(0);
    this.others.set(slot, explainingOutages(redis, this.url));
    if (this.isClosed) redis.disconnect();
    else redis.connect().catch(() => {});
    return redis;
  }
}

/** What the keys that all partitions share start with, before a colon. It is also BullMQ's prefix. */
export function sharedPrefix(redis: Redis, cluster: string): string {
  return redis instanceof ShardedRedis ? `${cluster}:${SHARED_TAG}` : cluster;
}

/** The connection to a partition's server, for commands that name no key. It closes with `redis`. */
export function shardOf(redis: Redis, { meta }: { meta: string }): Redis {
  return redis instanceof ShardedRedis ? redis.at(slotOf(meta)) : redis;
}

/** A connection to each master. They close with `redis`. */
export async function allShards(redis: Redis): Promise<Redis[]> {
  if (!(redis instanceof ShardedRedis)) return [redis];
  const slots = new Map(
    (await readSlots(redis)).map(({ first, nodes: [{ host, port }] }) => [`${host} ${port}`, first]),
  );
  return [...slots.values()].map((slot) => redis.at(slot));
}
