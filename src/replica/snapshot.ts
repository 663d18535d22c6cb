import type { Redis } from "ioredis";
import { Core } from "../handlers/step.js";
import type { Status } from "../protocol/status.js";
import { Loader } from "../state/load.js";
import { statusOf } from "../state/status.js";
import { DEFAULT_POLICY } from "../state/tables.js";
import type { Tables } from "../state/tables.js";
import { blobPrefix, identify } from "../store/cluster.js";
import type { PartitionKeys } from "../store/keys.js";
import { snapshotTables } from "../store/partition.js";

/** A private copy of a partition's tables, as a replica would have them after a takeover. It takes no lock. */
export async function loadSnapshot(redis: Redis, keys: PartitionKeys): Promise<Tables> {
  const { cluster, partition } = keys;
  const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
  const loader = new Loader({ partition, epoch: "snapshot", blobPrefix: prefix, policy: DEFAULT_POLICY });
  await snapshotTables(redis, keys, (table, id, row) => loader.add(table, id, row));
  for (const work of [loader.link(), new Core(loader.tables).resume(Date.now())]) while (!work.next().done);
  return loader.tables;
}

export async function storedStatus(redis: Redis, keys: PartitionKeys): Promise<Status> {
  return statusOf(await loadSnapshot(redis, keys));
}
