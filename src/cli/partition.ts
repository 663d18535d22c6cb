import type { Scope } from "../client/scope.js";
import { UsageError } from "../protocol/errors.js";
import { DEFAULT_PARTITION } from "../protocol/ids.js";
import { show } from "../protocol/units.js";
import { listPartitions } from "../store/cluster.js";
import { asDriver, withStore } from "./session.js";
import type { Store } from "./session.js";

export interface PartitionFlags {
  partition: string;
  queue?: string;
}

export async function checkPartition(
  { redis, cluster }: Pick<Store, "redis" | "cluster">,
  partition: string,
): Promise<void> {
  if (partition === DEFAULT_PARTITION || (await listPartitions(redis, cluster)).includes(partition)) return;
  throw new UsageError(`No partition is named ${show(partition)}: see "heddle status".`);
}

/** Connecting makes a partition, which a mistyped name must not do. */
export function inPartition<T>({ partition, queue }: PartitionFlags, use: (scope: Scope) => Promise<T>): Promise<T> {
  return withStore(async (store) => {
    await checkPartition(store, partition);
    return asDriver(store, { partition, queue }, use);
  });
}
