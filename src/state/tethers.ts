// Actors, groups and streams each have an object as their handle, and end when nothing else reaches it.
import { outputId } from "../protocol/ids.js";
import type { AttemptId, JobId, Millis, ObjectId } from "../protocol/ids.js";
import type { Actor } from "./actors.js";
import { scoped, unscoped } from "./durable.js";
import type { Group } from "./groups.js";
import type { Job, ObjectRecord } from "./records.js";
import type { Tables } from "./tables.js";

export type Tether = Actor | Group | ItemStream;

export interface ItemStream {
  readonly kind: "stream";
  /** That of its task, whose output is the handle. */
  readonly id: ObjectId;
  readonly handle: ObjectRecord;
  readonly window: number;
  /** How many items its reader has fetched, and those that follow. */
  read: number;
  items: ObjectRecord[];
  /** The request that waits for more. */
  reader: { holder: JobId | AttemptId; request: number } | null;
  // derived
  /** When its last item came. */
  yieldedAt?: Millis;
}

export function itemId(stream: ObjectId, position: number): ObjectId {
  return outputId(stream, position + 1);
}

export function pinnedByTether(row: Tether): ObjectRecord[] {
  if (row.kind === "actor") return [row.handle, ...row.members.flatMap(({ snapshot }) => snapshot ?? [])];
  return row.kind === "stream" ? [row.handle, ...row.items] : [row.handle];
}

/** Enters (1) or withdraws (-1) a row's pins, and its place in the indexes. */
export function accountTether(tables: Tables, row: Tether, sign: 1 | -1): void {
  const job = tables.jobs.get(row.handle.job);
  for (const object of pinnedByTether(row)) object.pins += sign;
  job?.tethers[sign === 1 ? "add" : "delete"](row);
  if (sign === 1) tables.tethers.set(row.handle, row);
  else tables.tethers.delete(row.handle);
  if (row.kind !== "group" || !row.detached || !job) return;
  job.claims += sign;
  tables.untidy.add(job);
}

/** Actors and groups have their names within a tenant queue, each kind apart. */
export function nameId(queue: string, kind: "actor" | "group", name: string): string {
  return scoped(queue, `${kind} ${name}`);
}

export function plainName({ name }: Actor | Group): string | null {
  return name && unscoped(unscoped(name)[1])[1];
}

/** Call when something lets go of an object that stays, in case it is a handle. */
export function loosen(tables: Tables, object: ObjectRecord): void {
  const row = object.holders.length === 0 && tables.tethers.size > 0 && tables.tethers.get(object);
  if (row) tables.loose.add(row);
}

/** Whether no task uses it, and only the row itself and a stream's own task still name its handle. */
export function isAbandoned(tables: Tables, row: Tether): boolean {
  const { pins, holders, watches, state } = row.handle;
  const own = row.kind === "stream" && state.kind === "pending" ? 2 : 1;
  const isKept = row.kind !== "stream" && (row.detached || (row.kind === "actor" ? row.calls : row.tasks).size > 0);
  return tables.tethers.has(row.handle) && !isKept && pins === own && holders.length + watches.length === 0;
}

/** How many of a job's unfinished tasks would wait for ever: actors' lives, and streams that nobody reads. */
export function countResidents(job: Job): number {
  let count = 0;
  for (const row of job.tethers) {
    if (row.handle.state.kind !== "pending") continue;
    if (row.kind === "actor") count += row.members.length;
    else if (row.kind === "stream" && row.items.length >= row.window) count++;
  }
  return count;
}
