// The graph of objects: what each one names, who holds it, and where its copies are.
import type { ErrorRecord } from "../protocol/errors.js";
import type { AttemptId, JobId, ObjectId, TaskId } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { mapList, NONE } from "./lists.js";
import type { Holder, Node, ObjectRecord, ObjectState, Sender, Task, Watch } from "./records.js";
import { inMemory, need } from "./table.js";
import type { Tables } from "./tables.js";

function plus<Item>(items: readonly Item[], item: Item): readonly Item[] {
  return items.length === 0 ? [item] : items.concat([item]);
}

export function without<Item>(items: readonly Item[], item: Item): readonly Item[] {
  return items.length === 1 && items[0] === item ? NONE : items.filter((each) => each !== item);
}

export function aliasOf(target: ObjectRecord): ObjectState {
  return { kind: "alias", target, shortcut: target };
}

/** The objects that a state keeps alive. */
export function namedBy(state: ObjectState): readonly ObjectRecord[] {
  if (state.kind === "alias") return [state.target];
  if (state.kind === "packed") return [state.pack];
  if (state.kind === "list") return state.members;
  return "contains" in state ? state.contains : NONE;
}

/** A packed value counts with its pack. */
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

/** The object whose blob, if any, has a canonical object's bytes. */
export function carrierOf(object: ObjectRecord): ObjectRecord {
  return object.state.kind === "packed" ? canonical(object.state.pack) : object;
}

/** Whether a canonical object has its value or its error. */
export function isSettled({ state }: ObjectRecord): boolean {
  return state.kind === "list" ? state.missing === 0 : state.kind !== "pending" && state.kind !== "uploading";
}

/** Whether a task waits for it. Each watch of an unsettled object is among its waiters too. */
export function isAwaited({ waiters, watches }: ObjectRecord): boolean {
  return waiters !== null && waiters.size > watches.length;
}

export function isHeld(object: ObjectRecord): boolean {
  return object.pins > 0 || object.holders.length > 0 || object.watches.length > 0 || object.keyed !== null;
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
  } else if (state.kind === "alias") {
    if (sign === 1) state.target.referrer = object;
    else if (state.target.referrer === object) state.target.referrer = null;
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
  tables.objects.edit(object).state = state;
  account(tables, object, 1);
  if (state.kind === "alias") tables.aliases.add({ id, target: state.target.id });
}

export function linkHolder(holder: Holder, object: ObjectRecord): void {
  (holder.held ??= new Set()).add(object);
  inMemory(object).holders = plus(object.holders, holder);
}

export function addHolder(tables: Tables, holder: Holder, object: ObjectRecord): void {
  if (holder.held?.has(object)) return;
  linkHolder(holder, tables.objects.edit(object));
}

export function removeHolder(tables: Tables, holder: Holder, object: ObjectRecord): void {
  if (!holder.held?.delete(object)) return;
  tables.objects.edit(object).holders = without(object.holders, holder);
}

export function linkWatch(holder: Holder, object: ObjectRecord, wantsValue: boolean): Watch {
  const watch: Watch = { kind: "watch", holder, object, wantsValue };
  (holder.watches ??= new Set()).add(watch);
  inMemory(object).watches = plus(object.watches, watch);
  return watch;
}

export function removeWatch(tables: Tables, watch: Watch): void {
  const { holder, object } = watch;
  holder.watches?.delete(watch);
  tables.objects.edit(object).watches = without(object.watches, watch);
  canonical(object).waiters?.delete(watch);
}

export function addCopy(tables: Tables, object: ObjectRecord, node: Node): void {
  if (object.state.kind !== "blob" || node.copies.has(object)) return;
  tables.objects.edit(object).state = { ...object.state, copies: object.state.copies.concat(node) };
  node.copies.add(object);
}

export function removeCopy(tables: Tables, object: ObjectRecord, node: Node): void {
  if (object.state.kind !== "blob" || !node.copies.delete(object)) return;
  tables.objects.edit(object).state = { ...object.state, copies: without(object.state.copies, node) };
}

/** The blobs that a reader of these settled objects must fetch: a list counts as its members. */
export function blobsBehind(objects: readonly ObjectRecord[]): readonly ObjectRecord[] {
  if (objects.every(({ state }) => state.kind === "inline")) return NONE;
  const reached = new Set(objects.map(canonical));
  for (const { state } of reached)
    if (state.kind === "list" || state.kind === "packed")
      for (const each of namedBy(state)) reached.add(canonical(each));
  return [...reached].filter(({ state }) => state.kind === "blob");
}

/** For the objects that a stored row names. */
export function needObjects(tables: Tables, ids: readonly ObjectId[]): readonly ObjectRecord[] {
  return mapList(ids, (id) => need(tables.objects, id, "object"));
}

/** The task that has the object as an output, while its row is there. */
export function producerOf(tables: Tables, { id, creator }: ObjectRecord): Task | undefined {
  return creator && (id === creator || id.startsWith(`${creator}:`)) ? tables.tasks.get(creator) : undefined;
}

export function errorOf(object: ObjectRecord): ErrorRecord | null {
  const { state } = canonical(object);
  return state.kind === "failed" ? state.failure.error : null;
}

/** The task that makes an object, or the first member of a list. */
export function creatorOf({ state, creator }: ObjectRecord): TaskId | null {
  return creator ?? (state.kind === "list" ? (state.members[0]?.creator ?? null) : null);
}

/** A job's driver, or an attempt's node. */
export function senderOf(tables: Tables, holder: Holder): Sender | undefined {
  return tables.senders.get(holder.kind === "job" ? holder.id : holder.node.id);
}

/** A driver or an attempt that can still be answered. */
export function listeningHolder({ jobs, attempts }: Tables, id: JobId | AttemptId): Holder | undefined {
  const job = jobs.get(id as JobId);
  return job ? (job.phase === "running" ? job : undefined) : attempts.get(id as AttemptId);
}
