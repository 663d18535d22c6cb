import { RejectedError } from "../protocol/errors.js";
import { MAX_KV_KEYS } from "../protocol/requests.js";
import type { RequestOf } from "../protocol/requests.js";
import { show } from "../protocol/units.js";
import { pressureOf } from "../state/credit.js";
import { indexEntry, spaceId } from "../state/kv.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { describeMemory } from "./callers.js";

export function onKvSet(tables: Tables, job: Job, { namespace, key, bytes, ifAbsent }: RequestOf<"kvSet">): boolean {
  const space = spaceId(job.profile.queue, namespace);
  const earlier = tables.kv.get(space + key);
  if (earlier && ifAbsent) return false;
  // What the store has is no job's, so no job is spared.
  if (pressureOf(tables) === "full" || pressureOf(tables) === "critical")
    throw new RejectedError(`kv.set() is refused: ${describeMemory(tables, job)}`);
  if (!earlier && (tables.kvSpaces.get(space)?.size ?? 0) >= MAX_KV_KEYS) {
    throw new RejectedError(
      `Namespace ${show(namespace)} has ${MAX_KV_KEYS} keys, which is the limit. Delete some, or use another namespace.`,
    );
  }
  indexEntry(tables, tables.kv.add({ id: space + key, bytes }), 1);
  return true;
}

export function onKvGet(tables: Tables, queue: string, { namespace, key }: RequestOf<"kvGet">): Uint8Array | null {
  return tables.kv.get(spaceId(queue, namespace) + key)?.bytes ?? null;
}

export function onKvDelete(tables: Tables, queue: string, { namespace, key }: RequestOf<"kvDelete">): boolean {
  const entry = tables.kv.get(spaceId(queue, namespace) + key);
  if (!entry) return false;
  tables.kv.delete(entry);
  indexEntry(tables, entry, -1);
  return true;
}

export function onKvKeys(tables: Tables, queue: string, { namespace, prefix }: RequestOf<"kvKeys">): string[] {
  return [...(tables.kvSpaces.get(spaceId(queue, namespace)) ?? [])].filter((key) => key.startsWith(prefix));
}
