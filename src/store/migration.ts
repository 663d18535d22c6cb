// Brings a store of format 1 to format 2. Each leader does its own partition, before it loads.
import type { Redis } from "ioredis";
import { FORMAT_VERSION } from "../state/stored.js";
import { clusterKeys, type PartitionKeys } from "./keys.js";
import { runScript } from "./redis.js";

/** It may be cut short at any point, and run again. */
export async function migrate(redis: Redis, keys: PartitionKeys): Promise<void> {
  const { cluster, partition } = keys;
  if (Number(await redis.hget(keys.meta, "format")) === FORMAT_VERSION) return;
  // From here on, no process of format 1 starts on the cluster.
  await runScript(redis, "format", [clusterKeys(redis, cluster).identity], [FORMAT_VERSION]);
  // Format 1 kept orders in a table and a BullMQ queue for each node. Its nodes are replaced with its replicas, so
  // their orders are void: their attempts run again once the nodes are given up.
  const prefix = `${cluster}:node-${partition}.`;
  for await (const found of redis.scanStream({ match: `${prefix}*`, count: 1000 }) as AsyncIterable<string[]>)
    if (found.length > 0) await redis.del(found);
  await redis.del(keys.table("outbox"));
  await runScript(redis, "format", [keys.meta], [FORMAT_VERSION]);
}
