import type { Redis } from "ioredis";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { generationOf, uploaderOf } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import { checkInvariants } from "../../state/invariants/index.js";
import type { Tables } from "../../state/tables.js";
import { listPartitions } from "../../store/cluster.js";
import { readOwnership } from "../../store/generations.js";
import { PartitionKeys } from "../../store/keys.js";
import { connectRedis } from "../../store/redis.js";
import { S3Blobs } from "../../store/s3/blobs.js";
import type { ListedBlob } from "../../support/blobs.js";
import type { Settings } from "../../config/settings.js";
import { TIDY_INTERVAL } from "../../replica/janitor.js";
import { loadSnapshot } from "./snapshot.js";
import type { CheckReport } from "../../protocol/status.js";
import { saveCheck } from "../../store/checks.js";

function* namedBlobs(tables: Tables): Generator<[table: string, id: string, blob: Blob]> {
  for (const { id, blob } of tables.code.values()) yield ["code", id, blob];
  for (const { id, state } of tables.objects.values())
    if (state.kind === "blob" && !state.home) yield ["objects", id, state.blob];
}

async function* checkBlobs(redis: Redis, keys: PartitionKeys, tables: Tables, blobs: S3Blobs): AsyncGenerator<string> {
  const listed = new Map<string, ListedBlob>();
  for await (const page of blobs.list(tables.setup.blobPrefix)) for (const blob of page) listed.set(blob.key, blob);
  for (const [table, id, { key, size }] of namedBlobs(tables)) {
    const found = listed.get(key);
    const what = `${table === "code" ? "code" : "object"} ${id}`;
    if (found && found.size !== size) yield `Blob ${key} of ${what} has ${found.size} bytes instead of ${size}.`;
    // It may have been freed since the snapshot.
    if (!found && (await redis.hgetBuffer(keys.table(table), id))?.includes(key))
      yield `Blob ${key} of ${what} is not in S3.`;
  }
  const ownership = await readOwnership(redis, blobs, keys.cluster);
  for (const { key, modified } of listed.values()) {
    if (ownership.claimTo(generationOf(key)) !== "own") continue;
    const uploader = uploaderOf(key);
    if (tables.blobs.has(key) || tables.trash.has(key) || tables.senders.has(uploader)) continue;
    if (tables.hooks.keepsBlob(tables, key, false)) continue;
    const orphanedAt = Math.max(modified, tables.departures.get(uploader)?.at ?? 0);
    if (tables.now - orphanedAt > 2 * TIDY_INTERVAL) yield `No row names blob ${key}, and no clean-up has removed it.`;
  }
}

/** Verifies every partition's invariants against Redis and S3. It changes no table, and keeps its report. */
export async function checkCluster(settings: Settings): Promise<CheckReport> {
  const report: CheckReport = { at: Date.now(), partitions: 0, tasks: 0, objects: 0, blobs: 0, breaches: [] };
  const redis = await connectRedis(settings.redisUrl, "strict");
  let blobs: S3Blobs | undefined;
  try {
    blobs = await S3Blobs.open(settings.s3);
    for (const partition of await listPartitions(redis, settings.cluster)) {
      const keys = new PartitionKeys(settings.cluster, partition);
      const breach = (text: string): void => void report.breaches.push(`Partition "${partition}": ${text}`);
      report.partitions++;
      const tables = await loadSnapshot(redis, keys).catch((error: unknown) => {
        if (error instanceof UsageError || redis.status !== "ready") throw error;
        breach(`Its tables cannot be loaded. ${messageOf(error)}`);
      });
      if (!tables) continue;
      report.tasks += tables.tasks.size;
      report.objects += tables.objects.size;
      report.blobs += tables.blobs.size;
      checkInvariants(tables).forEach(breach);
      for await (const text of checkBlobs(redis, keys, tables, blobs)) breach(text);
    }
    await saveCheck(redis, settings.cluster, report);
    return report;
  } finally {
    redis.disconnect();
    blobs?.close();
  }
}
