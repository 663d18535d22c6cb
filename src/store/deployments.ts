// Which partition each deployment is in, and reading deployments and schedules without a lock.
import type { Redis } from "ioredis";
import { byName } from "../protocol/resources.js";
import { unpackRow } from "../protocol/wire/wire.js";
import type { StoredRows } from "../core.js";
import { listPartitions } from "./cluster.js";
import { clusterKeys, PartitionKeys } from "./keys.js";

/** Gives the deployment's partition, which is `partition` unless it has one already. */
export async function registerDeployment(
  redis: Redis,
  cluster: string,
  name: string,
  partition: string,
): Promise<string> {
  await redis.hsetnx(clusterKeys(cluster).deployments, name, partition);
  return (await partitionOfDeployment(redis, cluster, name)) ?? partition;
}

export async function unregisterDeployment(redis: Redis, cluster: string, name: string): Promise<void> {
  await redis.hdel(clusterKeys(cluster).deployments, name);
}

export function partitionOfDeployment(redis: Redis, cluster: string, name: string): Promise<string | null> {
  return redis.hget(clusterKeys(cluster).deployments, name);
}

export interface Route {
  keys: PartitionKeys;
  hasCredit: boolean;
  /** Without credit: whether BullMQ's messages may come in with their arguments in S3. */
  drains: boolean;
}

/** Where a deployment's messages go; undefined if there is no such deployment. */
export async function routeTo(redis: Redis, cluster: string, name: string): Promise<Route | undefined> {
  const partition = await partitionOfDeployment(redis, cluster, name);
  if (partition === null) return undefined;
  const keys = new PartitionKeys(cluster, partition);
  const throttle = await readRow(redis, keys, "throttles", name);
  return { keys, hasCredit: !throttle, drains: throttle?.[1] === true };
}

export async function readRow<Name extends keyof StoredRows>(
  redis: Redis,
  keys: PartitionKeys,
  table: Name,
  id: string,
): Promise<StoredRows[Name] | undefined> {
  const packed = await redis.hgetBuffer(keys.table(table), id);
  return packed ? (unpackRow(packed) as StoredRows[Name]) : undefined;
}

/** All partitions' rows of a small table. */
export async function* readRows<Name extends keyof StoredRows>(
  redis: Redis,
  cluster: string,
  table: Name,
): AsyncGenerator<{ keys: PartitionKeys; id: string; row: StoredRows[Name] }> {
  for (const partition of await listPartitions(redis, cluster)) {
    const keys = new PartitionKeys(cluster, partition);
    const rows = byName(Object.entries(await redis.hgetallBuffer(keys.table(table))));
    for (const [id, packed] of rows) yield { keys, id, row: unpackRow(packed) as StoredRows[Name] };
  }
}
