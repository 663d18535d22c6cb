import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import type { Millis } from "../../protocol/ids.js";
import { listPartitions } from "../../store/cluster.js";
import { publishConfig } from "../../store/config.js";
import { readRow } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import { holderOf } from "../../store/lease.js";
import { printable } from "../../support/printable.js";
import { loadTenantFile } from "../../support/tenant-file.js";
import type { LoadedTenantFile } from "../../support/tenant-file.js";
import { pause } from "../../support/time.js";
import { counted } from "../format.js";
import { printOutcome } from "../output.js";
import { withStore } from "../session.js";
import type { Store } from "../session.js";

/** How long `apply` waits for the partitions that have a replica. */
const PATIENCE: Millis = 30_000;

function load(path: string, json: boolean | undefined): LoadedTenantFile {
  const file = loadTenantFile(path);
  if (!json) for (const warning of file.warnings) console.error(`heddle: ${path}: ${printable(warning)}`);
  return file;
}

export function validate(path: string, { json }: { json?: boolean }): number {
  const { checksum, warnings, partitions } = load(path, json);
  const counts = partitions.map(({ name, queues }) => ({ name, queues: queues.length }));
  const text = counts.map(({ name, queues }) => `${name} (${counted(queues, "queue")})`).join(", ");
  printOutcome(json, { checksum, partitions: counts, warnings }, () => `${path} is valid: ${text}.`);
  return 0;
}

/** The partitions that do not have this version yet. */
async function behind({ redis, cluster }: Store, serial: number): Promise<string[]> {
  const late: string[] = [];
  for (const partition of await listPartitions(redis, cluster)) {
    const [own = 0] = (await readRow(redis, new PartitionKeys(cluster, partition), "config", "config")) ?? [];
    if (own < serial) late.push(partition);
  }
  return late;
}

export function apply(path: string, { json }: { json?: boolean }): Promise<number> {
  const file = load(path, json);
  return withStore(async (store) => {
    const { redis, cluster } = store;
    const { verdict, serial } = await publishConfig(redis, cluster, file);
    const deadline = performance.now() + PATIENCE;
    const hasReplica = async (): Promise<boolean> =>
      (await holderOf(redis, new PartitionKeys(cluster, DEFAULT_PARTITION))) !== null;
    let pending = await behind(store, serial);
    while (pending.length > 0 && performance.now() < deadline && (await hasReplica())) {
      await pause(50);
      pending = await behind(store, serial);
    }
    const { checksum, warnings } = file;
    const done = verdict === "applied" ? `Applied ${path}` : `${path} is in force already`;
    const rest = pending.length > 0 ? ` It is stored, and a replica has yet to bring it to ${pending.join(", ")}.` : "";
    const data = { checksum, changed: verdict === "applied", pending, warnings };
    printOutcome(json, data, () => `${done} (${checksum.slice(0, 12)}).${rest}`);
    return 0;
  });
}
