import type { Redis } from "ioredis";
import { mergeStatus, type Status } from "../../protocol/status.js";
import { askLeader } from "../../store/ask.js";
import { listPartitions } from "../../store/cluster.js";
import { PartitionKeys } from "../../store/keys.js";
import { connectChecked } from "../../store/requirements.js";
import type { Settings } from "../../config/settings.js";

/** Asks the leader, which has the figures at hand. Without one, they are worked out from the store. */
async function partitionStatus(redis: Redis, keys: PartitionKeys): Promise<Status> {
  const asked = await askLeader<"status">(redis, keys, (address) => ({ kind: "status", address }));
  const status = asked?.frame.status ?? (await (await import("./snapshot.js")).storedStatus(redis, keys));
  return { ...status, partitions: [{ name: keys.partition, holder: asked?.holder ?? null }] };
}

/** Of every partition, or of `only` one. */
export async function clusterStatus(
  { redisUrl, cluster }: Pick<Settings, "redisUrl" | "cluster">,
  only?: string,
): Promise<Status> {
  const redis = await connectChecked({ redisUrl, cluster }, "strict");
  try {
    const parts: Status[] = [];
    for (const partition of only ? [only] : await listPartitions(redis, cluster)) {
      parts.push(await partitionStatus(redis, new PartitionKeys(cluster, partition)));
    }
    return mergeStatus(parts);
  } finally {
    redis.disconnect();
  }
}
