// Which partitions each deployment is in, and reading single rows and small tables without a lock.
import type { Redis } from "ioredis";
import { placeOfKey } from "../features/producers/spanning.js";
import { byName } from "../protocol/resources.js";
import { unpackRow } from "../protocol/wire/wire.js";
import type { StoredRows } from "../core.js";
import { listPartitions } from "./cluster.js";
import { clusterKeys, PartitionKeys } from "./keys.js";

/** Gives the deployment's partitions, which are `partitions` unless it has some already. */
export async function registerDeployment(
  redis: Redis,
  cluster: string,
  name: string,
  partitions: string[],
): Promise<string[]> {
  await redis.hsetnx(clusterKeys(redis, cluster).deployments, name, partitions.join());
  return (await partitionsOfDeployment(redis, cluster, name)) ?? partitions;
}

export async function unregisterDeployment(redis: Redis, cluster: string, name: string): Promise<void> {
  await redis.hdel(clusterKeys(redis, cluster).deployments, name);
}

export async function partitionsOfDeployment(
  redis: Redis,
  cluster: string,
  name: string,
): Promise<string[] | undefined> {
  return (await redis.hget(clusterKeys(redis, cluster).deployments, name))?.split(",");
}

/** Undefined if there is no such deployment. */
export async function partitionOfKey(
  redis: Redis,
  cluster: string,
  deployment: string,
  key: string,
): Promise<string | undefined> {
  const partitions = await partitionsOfDeployment(redis, cluster, deployment);
  return partitions && placeOfKey(partitions, key);
}

export interface Route {
  keys: PartitionKeys;
  hasCredit: boolean;
  /** Without credit: whether BullMQ's messages may come in with their arguments in S3. */
  drains: boolean;
  /** Names its holding queues. Each partition has its own, so that one without credit holds up no other. */
  holding: string;
}

export type Router = (key: string) => Promise<Route>;

/** Gives where the message with a key goes. Undefined if there is no such deployment. */
export async function routerOf(redis: Redis, cluster: string, name: string): Promise<Router | undefined> {
  const partitions = await partitionsOfDeployment(redis, cluster, name);
  if (!partitions) return undefined;
  const routes = new Map<string, Promise<Route>>();
  const read = async (partition: string): Promise<Route> => {
    const keys = new PartitionKeys(cluster, partition);
    const throttle = await readRow(redis, keys, "throttles", name);
    const holding = partitions.length > 1 ? `${name}.${partition}` : name;
    return { keys, hasCredit: !throttle, drains: throttle?.[1] === true, holding };
  };
  return (key) => {
    const partition = placeOfKey(partitions, key);
    if (!routes.has(partition)) routes.set(partition, read(partition));
    return routes.get(partition) as Promise<Route>;
  };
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
