// The cluster's tenant file. It is stored once, and each partition gets it through its inbox.
import type { Redis } from "ioredis";
import { pack, packRow, unpackRow } from "../protocol/wire/wire.js";
import type { LoadedTenantFile } from "../config/tenant-file/load.js";
import { listPartitions, registerPartition } from "./cluster.js";
import { clusterKeys, PartitionKeys } from "./keys.js";
import { appendToInbox } from "./partition.js";
import { runScript } from "./redis.js";

export interface Publication {
  verdict: "applied" | "unchanged" | "outdated";
  serial: number;
}

/** With `unlessOutdated`, a file is passed over if it has been in force before, or is older than the one that is. */
export async function publishConfig(
  redis: Redis,
  cluster: string,
  { checksum, modified, partitions }: LoadedTenantFile,
  unlessOutdated = false,
): Promise<Publication> {
  const args = [checksum, packRow(partitions), unlessOutdated ? Math.floor(modified) : ""];
  const [verdict, serial] = await runScript<[Publication["verdict"], number]>(
    redis,
    "configure",
    [clusterKeys(redis, cluster).config],
    args,
  );
  if (verdict === "outdated") return { verdict, serial };
  for (const { name } of partitions) await registerPartition(redis, cluster, name);
  const envelope = pack({ kind: "config", serial, checksum, partitions });
  for (const partition of verdict === "applied" ? await listPartitions(redis, cluster) : [])
    await appendToInbox(redis, new PartitionKeys(cluster, partition), envelope);
  return { verdict, serial };
}

/** The envelope of the cluster's file, if that is later than `serial`: for a partition that is new, or was missed. */
export async function configAfter(redis: Redis, cluster: string, serial: number): Promise<Buffer | undefined> {
  const key = clusterKeys(redis, cluster).config;
  if (Number(await redis.hget(key, "serial")) <= serial) return undefined;
  const [latest, checksum, packed] = (await redis.hmgetBuffer(key, "serial", "checksum", "partitions")) as Buffer[];
  const partitions = unpackRow(packed as Buffer);
  return pack({ kind: "config", serial: Number(String(latest)), checksum: String(checksum), partitions });
}
