import type { LoadedTenantFile } from "../../config/tenant-file/load.js";
import { DEFAULT_PARTITION, type Millis } from "../../protocol/ids.js";
import { listPartitions } from "../../store/cluster.js";
import { publishConfig } from "../../store/config.js";
import { readRow } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import { leaderOf } from "../../store/lease.js";
import { pause } from "../../support/time.js";
import { type Session, withSession } from "./session.js";

/** How long it waits for the partitions that have a replica. */
const APPLY_TIMEOUT: Millis = 30_000;

/** The partitions that do not have this version yet. */
async function behind({ redis, cluster }: Session, serial: number): Promise<string[]> {
  const late: string[] = [];
  for (const partition of await listPartitions(redis, cluster)) {
    const [own = 0] = (await readRow(redis, new PartitionKeys(cluster, partition), "config", "config")) ?? [];
    if (own < serial) late.push(partition);
  }
  return late;
}

/** `pending` are the partitions that a replica has yet to bring it to. */
export function applyTenantFile(file: LoadedTenantFile): Promise<{ changed: boolean; pending: string[] }> {
  return withSession(async (session) => {
    const { redis, cluster } = session;
    const { verdict, serial } = await publishConfig(redis, cluster, file);
    await session.replicated();
    const deadline = performance.now() + APPLY_TIMEOUT;
    const hasReplica = async (): Promise<boolean> =>
      (await leaderOf(redis, new PartitionKeys(cluster, DEFAULT_PARTITION))) !== null;
    let pending = await behind(session, serial);
    while (pending.length > 0 && performance.now() < deadline && (await hasReplica())) {
      await pause(50);
      pending = await behind(session, serial);
    }
    return { changed: verdict === "applied", pending };
  });
}
