// What a cluster keeps outside its partitions: its identity, their names, and its live replicas.
import { randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import { UsageError } from "../protocol/errors.js";
import { DEFAULT_PARTITION, type Millis, NAME_PATTERN } from "../protocol/ids.js";
import { show } from "../protocol/units.js";
import { FORMAT_VERSION } from "../state/stored.js";
import { clusterKeys } from "./keys.js";
import { runScript } from "./redis.js";

/** The cluster's id, made on first use. Refuses a store that a later release has written. */
export async function identify(redis: Redis, cluster: string): Promise<string> {
  const fresh = [FORMAT_VERSION, randomBytes(6).toString("hex")];
  const [format, id] = await runScript<[string, string]>(
    redis,
    "identify",
    [clusterKeys(redis, cluster).identity],
    fresh,
  );
  if (Number(format) <= FORMAT_VERSION) return id;
  throw new UsageError(
    `Cluster ${show(cluster)} is stored in format ${format}, and this heddle reads up to format ${FORMAT_VERSION}: upgrade heddle.`,
  );
}

/** What nodes prove to each other that they know, unless they are given one. It is made on first use. */
export async function clusterSecret(redis: Redis, cluster: string): Promise<string> {
  const key = clusterKeys(redis, cluster).secret;
  if (!(await redis.exists(key))) await redis.set(key, randomBytes(32).toString("hex"), "NX");
  return (await redis.get(key)) as string;
}

/** The id keeps the janitor away from the blobs of another Redis that uses the same bucket and name. */
export function blobPrefix(cluster: string, clusterId: string, partition: string): string {
  return `${cluster}/${clusterId}/${partition}/`;
}

export async function registerPartition(redis: Redis, cluster: string, partition: string): Promise<void> {
  const key = clusterKeys(redis, cluster).partitions;
  // Reading first lets senders join a known partition while Redis is full.
  if (partition !== DEFAULT_PARTITION && !(await redis.sismember(key, partition))) await redis.sadd(key, partition);
}

export async function listPartitions(redis: Redis, cluster: string): Promise<string[]> {
  const names = await redis.smembers(clusterKeys(redis, cluster).partitions);
  return [...new Set([DEFAULT_PARTITION, ...names.filter((name) => NAME_PATTERN.test(name)).sort()])];
}

/** Says how many partitions a replica holds, and gives the same of the others. */
export function registerReplica(
  redis: Redis,
  cluster: string,
  replica: string,
  load: number,
  lasts: Millis,
): Promise<number[]> {
  return runScript(redis, "replicas", [clusterKeys(redis, cluster).replicas], [replica, load, lasts]);
}
