// The graph of objects: what each one names, who holds it, and where its copies are.
import type { ObjectId, TaskId } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import type { WatchList } from "./implied.js";
import { NONE } from "./lists.js";
import type { Holder, Job, Node, ObjectRecord, ObjectState, Watch } from "./records.js";
import { newObject } from "./rows.js";
import type { Tables } from "./tables.js";

function plus<Item>(items: readonly Item[], item: Item): readonly Item[] {
  return items.length === 0 ? [item] : items.concat([item]);
}

export function without<Item>(items: readonly Item[], item: Item): readonly Item[] {
  return items.length === 1 && items[0] === item ? NONE : items.filter((each) => each !== item);
}

/** The objects that a state keeps alive. */
export function namedBy(state: ObjectState): readonly ObjectRecord[] {
  if (state.kind === "alias") return [state.target];
  if (state.kind === "list") return state.members;
  return "contains" in state ? state.contains : NONE;
}

export function sizeOf(state: ObjectState): number {
  return state.kind === "inline" ? state.bytes.length : state.kind === "blob" ? state.blob.size : 0;
}

/** The object at the end of an alias chain. Compresses the path on the way. */
export function canonical(object: ObjectRecord): ObjectRecord {
  let end = object;
  while (end.state.kind === "alias") end = end.state.shortcut;
  for (let state = object.state; state.kind === "alias";) {
    const next = state.shortcut.state;
    state.shortcut = end;
    state = next;
  }
  return end;
}

/** Whether a canonical object has its value or its error. */
export function isSettled({ state }: ObjectRecord): boolean {
  return state.kind === "list" ? state.missing === 0 : state.kind !== "pending" && state.kind !== "uploading";
}

export function isHeld(object: ObjectRecord): boolean {
  return object.pins > 0 || object.holders.length > 0 || object.watches.length > 0 || object.keyed;
}

/** Enters a new or a loaded object in its job's index. */
export function indexObject(tables: Tables, object: ObjectRecord): void {
  const job = tables.jobs.get(object.job);
  if (!job) return;
  job.objects.add(object);
  job.storedBytes += RECORD_WEIGHT;
}

export function removeObject(tables: Tables, object: ObjectRecord): void {
  tables.objects.delete(object);
  const job = tables.jobs.get(object.job);
  if (job?.objects.delete(object)) job.storedBytes -= RECORD_WEIGHT;
}

/** Enters (1) or withdraws (-1) all that follows from an object's state: pins, sizes and indexes. */
export function account(tables: Tables, object: ObjectRecord, sign: 1 | -1): void {
  const { state } = object;
  for (const named of namedBy(state)) named.pins += sign;
  tables.objectBytes += sign * sizeOf(state) || 0;
  if (state.kind === "failed") {
    state.failure.objects += sign;
  } else if (state.kind === "inline") {
    const job = tables.jobs.get(object.job);
    if (job) job.storedBytes += sign * state.bytes.length || 0;
  } else if (state.kind === "blob") {
    const change = sign === 1 ? "add" : "delete";
    tables.blobs[change](state.blob.key);
    for (const node of state.copies) node.copies[change](object);
  }
}

export function setObjectState(tables: Tables, object: ObjectRecord, state: ObjectState): void {
  const { id } = object;
  if (object.state.kind === "alias") tables.aliases.deleteAt(id);
  account(tables, object, -1);
  object.state = state;
  account(tables, object, 1);
  if (state.kind === "alias") tables.aliases.add({ id, target: state.target.id });
  tables.objects.touch(object);
}

export function linkHolder(holder: Holder, object: ObjectRecord): void {
  (holder.held ??= new Set()).add(object);
  object.holders = plus(object.holders, holder);
}

export function addHolder(tables: Tables, holder: Holder, object: ObjectRecord): void {
  if (holder.held?.has(object)) return;
  linkHolder(holder, object);
  tables.objects.touch(object);
}

export function removeHolder(tables: Tables, holder: Holder, object: ObjectRecord): void {
  if (!holder.held?.delete(object)) return;
  object.holders = without(object.holders, holder);
  tables.objects.touch(object);
}

export function linkWatch(holder: Holder, object: ObjectRecord, wantsValue: boolean): Watch {
  const watch: Watch = { kind: "watch", holder, object, wantsValue };
  (holder.watches ??= new Set()).add(watch);
  object.watches = plus(object.watches, watch);
  return watch;
}

/** A pending output that its driver holds. */
export function implyOutput(tables: Tables, job: Job, id: ObjectId, task: TaskId): ObjectRecord {
  const object = tables.objects.restore(newObject(id, job.id, task));
  object.implied = true;
  indexObject(tables, object);
  linkHolder(job, object);
  return object;
}

/** For an object of the list that has neither a row nor a watch. */
export function implyWatch(list: WatchList, object: ObjectRecord): Watch {
  object.implied = list;
  list.left++;
  return linkWatch(list.job, object, list.wantsValue);
}

export function removeWatch(tables: Tables, watch: Watch): void {
  const { holder, object } = watch;
  holder.watches?.delete(watch);
  object.watches = without(object.watches, watch);
  canonical(object).waiters?.delete(watch);
  tables.objects.touch(object);
}

export function addCopy(tables: Tables, object: ObjectRecord, node: Node): void {
  if (object.state.kind !== "blob" || node.copies.has(object)) return;
  object.state.copies = object.state.copies.concat(node);
  node.copies.add(object);
  tables.objects.touch(object);
}

export function removeCopy(tables: Tables, object: ObjectRecord, node: Node): void {
  if (object.state.kind !== "blob" || !node.copies.delete(object)) return;
  object.state.copies = without(object.state.copies, node);
  tables.objects.touch(object);
}

/** The blobs that a reader of these settled objects must fetch: a list counts as its members. */
export function blobsBehind(objects: readonly ObjectRecord[]): readonly ObjectRecord[] {
  if (objects.every(({ state }) => state.kind === "inline")) return NONE;
  const reached = new Set(objects.map(canonical));
  for (const { state } of reached)
    if (state.kind === "list") for (const each of state.members) reached.add(canonical(each));
  return [...reached].filter(({ state }) => state.kind === "blob");
}
