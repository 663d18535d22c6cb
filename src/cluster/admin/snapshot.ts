import type { Redis } from "ioredis";
import { Core, type CoreTables, newTables } from "../../core.js";
import type { Status } from "../../protocol/status.js";
import { Loader } from "../../state/load.js";
import { statusOf } from "../../features/inspect/status.js";
import { DEFAULT_POLICY } from "../../state/policy.js";
import { blobPrefix, identify } from "../../store/cluster.js";
import type { PartitionKeys } from "../../store/keys.js";
import { snapshotTables } from "../../store/partition.js";

/** A private copy of a partition's tables, as a replica would have them after a takeover. It takes no lock. */
export async function loadSnapshot(redis: Redis, keys: PartitionKeys): Promise<CoreTables> {
  const { cluster, partition } = keys;
  const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
  const tables = newTables({ partition, epoch: "snapshot", blobPrefix: prefix, policy: DEFAULT_POLICY });
  const loader = new Loader(tables);
  await snapshotTables(redis, keys, loader);
  for (const work of [loader.link(), new Core(tables).resume(Date.now())]) while (!work.next().done);
  return tables;
}

export async function storedStatus(redis: Redis, keys: PartitionKeys): Promise<Status> {
  return statusOf(await loadSnapshot(redis, keys));
}
