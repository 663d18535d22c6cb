// What the tables remember of a key, and for how long.
import { isFirstOutput, type JobId, type Millis, type ObjectId, type TaskId } from "../protocol/ids.js";
import type { ObjectRecord, Task } from "./records.js";
import { scoped } from "./scopes.js";
import type { Tables } from "./tables.js";

/** A task and its arguments. The version of its code and its options are no part of it. */
export interface KeyedCall {
  /** Null if it is not known. */
  task: string | null;
  returns: number;
  hash: string;
  /** Each ref in the arguments, with the hash of its value if it had one. */
  refs: [id: ObjectId, hash: string | null][];
}

/** A task, or all the work of a ticket, and which attempt at it. The first is 1. */
export type AttemptNumber = [of: string, number: number];

export interface KeyUse {
  /** The call that ran, and after it the one that a retry has made in its place. */
  calls: KeyedCall[];
  /** The attempts under which it was last called, the outermost first. */
  callers: AttemptNumber[];
}

/** The key of a `remote` call, on the call's first output. */
export interface ObjectKey extends KeyUse {
  digest: string;
  /** In a driver's job: how long it lasts after its call has ended, and once that is noticed, until when. */
  ttl?: Millis | undefined;
  due?: Millis;
}

/** A root task that `retry: true` has started: the first root, whose keys it takes over, and which run it is. */
export type Rerun = [owner: TaskId, number: number];

/** The task with no parent above this one. */
export function rootOf(task: Task): Task {
  let top = task;
  while (top.parent) top = top.root ?? top.parent;
  return top === task ? task : (task.root = top);
}

/** In a standing job, which may never end, keys belong to a root task. Elsewhere they are the job's. */
export function keyOwnerOf(task: Task | null): TaskId | null {
  if (!task || task.spec.job.owner === "driver") return null;
  const { id, rerun } = rootOf(task);
  return rerun?.[0] ?? id;
}

/** The innermost retry that the task's current attempt is part of. An actor's restart is new work, and no retry. */
export function retryOf({ id, tries, spec, inRetry }: Task): AttemptNumber | null {
  return tries.made > 0 && !spec.task.life ? [id, tries.made + 1] : inRetry;
}

/** What makes the ids of an attempt's keyed calls differ from those of other owners, and of earlier attempts. */
export function keyScopeOf(task: Task): string | undefined {
  return retryOf(task)?.join() ?? (task.spec.job.owner === "driver" ? undefined : rootOf(task).id);
}

export function keyId(owner: TaskId | JobId, digest: string): string {
  return scoped(owner, digest);
}

export function indexKeyed(tables: Tables, object: ObjectRecord): void {
  if (!object.keyed) return;
  const { owner, key } = object.keyed;
  if (owner && !tables.keyedUnder.get(owner)?.push(object)) tables.keyedUnder.set(owner, [object]);
  if (!owner && isFirstOutput(object.id)) tables.driverKeys.add(object);
  if (key) tables.keys.set(keyId(owner ?? object.job, key.digest), object);
}

/** Gives a keyed object the key that it is the result of, or takes it away. */
export function setKey(tables: Tables, object: ObjectRecord, key: ObjectKey | null): void {
  if (!object.keyed) return;
  const { owner, key: earlier } = object.keyed;
  if (earlier) tables.keys.delete(keyId(owner ?? object.job, earlier.digest));
  if (key) tables.keys.set(keyId(owner ?? object.job, key.digest), object);
  tables.objects.edit(object).keyed = { owner, key };
}

/** Its key holds it no longer. */
export function unkey(tables: Tables, object: ObjectRecord): void {
  setKey(tables, object, null);
  tables.driverKeys.delete(object);
  tables.objects.edit(object).keyed = null;
}

/** An owner's keys last while it has a row, or while a ticket or a rerun retains them. */
export function hasKeys(tables: Tables, owner: TaskId): boolean {
  return tables.tasks.has(owner) || tables.retainedKeys.has(owner);
}

export function hasRowsUnder({ keyedUnder, keptUnder }: Tables, owner: TaskId): boolean {
  return keyedUnder.has(owner) || keptUnder.has(owner);
}

export function retainKeys(tables: Tables, owner: TaskId, sign: 1 | -1): void {
  const count = (tables.retainedKeys.get(owner) ?? 0) + sign;
  if (count > 0) return void tables.retainedKeys.set(owner, count);
  tables.retainedKeys.delete(owner);
  if (hasRowsUnder(tables, owner)) tables.spentRoots.push(owner);
}

/** A keyed call that got an earlier call's result has no task of its own, and its outputs stand for that call's. */
export function resultBehindKey(object: ObjectRecord): ObjectRecord {
  const { keyed, attempt, state } = object;
  return keyed && attempt === 0 && state.kind === "alias" ? state.target : object;
}
