import type { Redis } from "ioredis";
import type { Frame } from "../protocol/frames.js";
import { mergeStatus } from "../protocol/status.js";
import type { Status } from "../protocol/status.js";
import { pack, unpack } from "../protocol/wire.js";
import { statusOf } from "../state/status.js";
import { identify, listPartitions } from "../store/cluster.js";
import { PartitionKeys } from "../store/keys.js";
import { holderOf } from "../store/lease.js";
import { appendToInbox } from "../store/partition.js";
import { connectRedis, readStream } from "../store/redis.js";
import { newAddress } from "../support/link.js";
import type { Settings } from "../support/settings.js";
import { loadSnapshot } from "./snapshot.js";

const BLOCK = 500;

/** Asks the holder, which has the figures at hand. Without one, they are worked out from the store. */
async function partitionStatus(redis: Redis, keys: PartitionKeys): Promise<Status> {
  const address = newAddress();
  const named = (status: Status, holder: string | null): Status => ({
    ...status,
    partitions: [{ name: keys.partition, holder }],
  });
  let holder = await holderOf(redis, keys);
  if (holder) await appendToInbox(redis, keys, pack({ kind: "status", address }));
  for (; holder; holder = await holderOf(redis, keys)) {
    const [entry] = await readStream(redis, keys.replies(address), "0-0", BLOCK);
    if (!entry) continue;
    await redis.del(keys.replies(address));
    return named((unpack(entry.bytes) as Extract<Frame, { type: "status" }>).status, holder);
  }
  return named(statusOf(await loadSnapshot(redis, keys)), null);
}

export async function clusterStatus({ redisUrl, cluster }: Pick<Settings, "redisUrl" | "cluster">): Promise<Status> {
  const redis = await connectRedis(redisUrl, "strict");
  try {
    await identify(redis, cluster);
    const parts: Status[] = [];
    for (const partition of await listPartitions(redis, cluster)) {
      parts.push(await partitionStatus(redis, new PartitionKeys(cluster, partition)));
    }
    return mergeStatus(parts);
  } finally {
    redis.disconnect();
  }
}
