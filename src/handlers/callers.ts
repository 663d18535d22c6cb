// What the handlers of user code's messages share: who is calling, and what it may name and make.
import { RejectedError, type ErrorRecord } from "../protocol/errors.js";
import { isMintedBy, keyPrefix, partitionOf, type ObjectId, type SenderId, type TaskId } from "../protocol/ids.js";
import { formatSize, show } from "../protocol/units.js";
import { isHeavy, mayDrain, pressureOf } from "../state/credit.js";
import { indexKeyed, keyOwnerOf } from "../state/keys.js";
import { mapList } from "../state/lists.js";
import { addHolder, indexObject, setObjectState } from "../state/objects.js";
import type { Holder, Job, ObjectRecord, Task } from "../state/records.js";
import { newObject } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { newFailure } from "./failures.js";

/** A driver, or an attempt through its node. */
export interface Caller {
  sender: SenderId;
  job: Job;
  holder: Holder;
  task: Task | null;
}

export function isKey({ job }: Caller, id: ObjectId): boolean {
  return id.startsWith(keyPrefix(job.id));
}

export function mayCreate(tables: Tables, caller: Caller, id: ObjectId): boolean {
  return (isMintedBy(id, caller.sender) || isKey(caller, id)) && !tables.objects.has(id) && !tables.tasks.has(id);
}

/** A pending object that the caller holds. */
export function createObject(tables: Tables, caller: Caller, id: ObjectId, creator: TaskId | null): ObjectRecord {
  const object = tables.objects.add(newObject(id, caller.job.id, creator));
  if (isKey(caller, id)) object.keyed = { owner: keyOwnerOf(caller.task), key: null };
  indexKeyed(tables, object);
  indexObject(tables, object);
  addHolder(tables, caller.holder, object);
  return object;
}

export function rejection(message: string): ErrorRecord {
  return { code: "REJECTED", message };
}

/** Makes the objects as failed ones, so that whoever waits learns why they will never come. False if it made none. */
export function refuse(tables: Tables, caller: Caller, ids: ObjectId[], reason: string | ErrorRecord): boolean {
  const fresh = [...new Set(ids)].filter((id) => mayCreate(tables, caller, id));
  if (fresh.length === 0) return false;
  const failure = newFailure(tables, caller.job.id, typeof reason === "string" ? rejection(reason) : reason);
  for (const id of fresh) {
    const object = createObject(tables, caller, id, caller.task?.id ?? null);
    setObjectState(tables, object, { kind: "failed", failure });
  }
  return true;
}

export function unknownObject(tables: Tables, id: ObjectId): string {
  const { partition } = tables.setup;
  return partitionOf(id) === partition
    ? `Object ${id} is unknown: it was freed, or never made.`
    : `Object ${id} belongs to partition ${show(partitionOf(id))}, and cannot be used in ${show(partition)}.`;
}

/** The objects, or a sentence about the first that is not there. */
export function lookUp(tables: Tables, ids: ObjectId[]): readonly ObjectRecord[] | string {
  const objects = mapList(ids, (id) => tables.objects.get(id));
  const absent = objects.indexOf(undefined);
  return absent < 0 ? (objects as readonly ObjectRecord[]) : unknownObject(tables, ids[absent] as ObjectId);
}

export function orThrow<T>(outcome: T | string): T {
  if (typeof outcome === "string") throw new RejectedError(outcome);
  return outcome;
}

export function describeMemory({ memory }: Tables, job: Job): string {
  return (
    `Redis is near its memory limit (${formatSize(memory.used)} of maxmemory ${formatSize(memory.limit)}, ` +
    `about ${formatSize(job.storedBytes)} of it this job's). Release refs sooner, or raise maxmemory.`
  );
}

/** Near Redis's limit the jobs that fill it are refused first, so that the others keep going. */
export function memoryRefusal(tables: Tables, job: Job): string | undefined {
  const pressure = pressureOf(tables);
  const refused = pressure === "critical" || (pressure === "full" && isHeavy(tables, job));
  return refused && !mayDrain(tables, job) ? `New work is refused: ${describeMemory(tables, job)}` : undefined;
}
