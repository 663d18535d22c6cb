import { describeMemory, type Caller } from "../../handlers/callers.js";
import { RejectedError } from "../../protocol/errors.js";
import { MAX_KV_KEYS, type RequestOf } from "../../protocol/requests.js";
import { show } from "../../protocol/units.js";
import { pressureOf } from "../../state/credit.js";
import { indexEntry, spaceId, type KvTables } from "./state.js";

export function onKvSet(
  tables: KvTables,
  { job }: Caller,
  { namespace, key, bytes, ifAbsent }: RequestOf<"kvSet">,
): boolean {
  const space = spaceId(job.profile.queue, namespace);
  const earlier = tables.kv.get(space + key);
  if (earlier && ifAbsent) return false;
  // Entries belong to no job, so every writer is refused.
  if (["full", "critical"].includes(pressureOf(tables)))
    throw new RejectedError(`kv.set() is refused: ${describeMemory(tables, job)}`);
  if (!earlier && (tables.kvSpaces.get(space)?.size ?? 0) >= MAX_KV_KEYS) {
    throw new RejectedError(
      `Namespace ${show(namespace)} has ${MAX_KV_KEYS} keys, which is the limit. Delete some, or use another namespace.`,
    );
  }
  indexEntry(tables, tables.kv.add({ id: space + key, bytes }), 1);
  return true;
}

export function onKvGet(tables: KvTables, { job }: Caller, { namespace, key }: RequestOf<"kvGet">): Uint8Array | null {
  return tables.kv.get(spaceId(job.profile.queue, namespace) + key)?.bytes ?? null;
}

export function onKvDelete(tables: KvTables, { job }: Caller, { namespace, key }: RequestOf<"kvDelete">): boolean {
  const entry = tables.kv.get(spaceId(job.profile.queue, namespace) + key);
  if (!entry) return false;
  tables.kv.delete(entry);
  indexEntry(tables, entry, -1);
  return true;
}

export function onKvKeys(tables: KvTables, { job }: Caller, { namespace, prefix }: RequestOf<"kvKeys">): string[] {
  return [...(tables.kvSpaces.get(spaceId(job.profile.queue, namespace)) ?? [])].filter((key) =>
    key.startsWith(prefix),
  );
}
