// An entry's life: from its call's start, through the values that it comes to, until it is dropped.
import { subscribe } from "../../handlers/dependencies.js";
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import { show } from "../../protocol/units.js";
import { isInPlace } from "../../protocol/values/files.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { pin } from "../../state/claims.js";
import { isSettled, namedBy, sizeOf } from "../../state/objects.js";
import type { Job, ObjectRecord } from "../../state/records.js";
import { unscoped } from "../../state/scopes.js";
import type { Tables } from "../../state/tables.js";
import type { CacheTables, Entry, QueueCache } from "./state.js";

/** The order of use is exact in memory. It is stored this coarsely, which spares most hits a write. */
const USE_PRECISION = 60_000;
const FAILED = "it has failed";

export function newEntry(fields: Pick<Entry, "id" | "call" | "objects" | "size" | "made" | "used" | "due">): Entry {
  const { id, call, objects, size, made, used, due } = fields;
  return { kind: "subscriber", onSettled, id, call, objects, size, made, used, due, followers: null, walk: null };
}

function queueCacheOf({ queueCaches }: CacheTables, queue: string): QueueCache {
  let cache = queueCaches.get(queue);
  if (cache) return cache;
  cache = { files: new Set(), results: new Set(), bytes: 0, inRedis: 0, parts: new Map(), byInputs: new Map() };
  queueCaches.set(queue, cache);
  return cache;
}

export const partKey = (name: string, place: number, hash: string): string => `${place} ${hash} ${name}`;
export const inputsKey = ({ name, inputs }: { name: string; inputs: string }): string => `${inputs} ${name}`;

/** Enters (1) or withdraws (-1) all that follows from an entry. Its code's row must be there. */
export function accountEntry(tables: CacheTables, entry: Entry, sign: 1 | -1): void {
  const { id, call, objects, size } = entry;
  const { cacheTotals: totals } = tables;
  const change = sign === 1 ? "add" : "delete";
  pin(objects, sign);
  if (call) {
    if (sign === 1) tables.entryOfTask.set(call.task, entry);
    else if (tables.entryOfTask.get(call.task) === entry) tables.entryOfTask.delete(call.task);
    const code = tables.cachedCode.get(call.code);
    if (code) code.entries += sign;
  }
  if (!size) return void (totals.unsettled += sign);
  const [queue] = unscoped(id);
  const cache = queueCacheOf(tables, queue);
  (call ? cache.results : cache.files)[change](entry);
  cache.bytes += sign * size.bytes;
  cache.inRedis += sign * size.inRedis;
  totals.inRedis += sign * size.inRedis;
  totals.mayBeOver ||= sign === 1;
  if (sign === 1) tables.cacheExpiries.add(entry);
  if (cache.results.size + cache.files.size === 0) tables.queueCaches.delete(queue);
  if (!call) return;
  if (sign === 1) cache.byInputs.set(inputsKey(call), entry);
  else if (cache.byInputs.get(inputsKey(call)) === entry) cache.byInputs.delete(inputsKey(call));
  call.parts.forEach((hash, place) => {
    const key = partKey(call.name, place, hash);
    const count = (cache.parts.get(key) ?? 0) + sign;
    if (count > 0) cache.parts.set(key, count);
    else cache.parts.delete(key);
  });
}

export function useEntry(tables: CacheTables, entry: Entry): void {
  const cache = queueCacheOf(tables, unscoped(entry.id)[0]);
  const order = entry.call ? cache.results : cache.files;
  order.delete(entry);
  order.add(entry);
  if (tables.now - entry.used > USE_PRECISION) tables.cache.edit(entry).used = tables.now;
}

function releaseFollowers(tables: CacheTables, entry: Entry): void {
  for (const task of entry.followers ?? []) tables.lookups.add(task);
  entry.followers = entry.walk = null;
}

export function dropEntry(tables: CacheTables, entry: Entry, out: StepOutput): void {
  if (!tables.cache.holds(entry)) return;
  tables.cache.delete(entry);
  accountEntry(tables, entry, -1);
  const code = entry.call && tables.cachedCode.get(entry.call.code);
  if (code?.entries === 0) tables.cachedCode.delete(code);
  releaseFollowers(tables, entry);
  letGo(tables, entry.objects, out);
}

/** `why` completes "… is not cached:". */
export function warnUncached(tables: CacheTables, job: Job, name: string, why: string, out: StepOutput): void {
  warnOnce(tables, job, `cache of ${name}`, () => `Task ${show(name)} is not cached: ${why}.`, out);
}

/** For an entry whose call must run each time. */
export function refuseEntry(tables: CacheTables, entry: Entry, why: string, out: StepOutput): void {
  const { name = "", job: id } = entry.call ?? {};
  const job = id && tables.jobs.get(id);
  if (job) warnUncached(tables, job, name, why, out);
  dropEntry(tables, entry, out);
}

/** Yields each object that it has to wait for. Gives the size of all that is reached, or why that cannot be kept. */
function* measure(tables: Tables, roots: readonly ObjectRecord[]): Generator<ObjectRecord, Entry["size"] | string> {
  const reached = new Set(roots);
  const size = { bytes: 0, inRedis: 4 * RECORD_WEIGHT };
  for (const object of reached) {
    if (tables.handles.has(object.id)) return "its result has an actor, a group or a stream in it";
    while (!isSettled(object)) yield object;
    const { state } = object;
    if (state.kind === "failed") return FAILED;
    if (state.kind === "blob" && state.home) return "its result has a value of durable: false in it";
    if (state.kind === "inline" && isInPlace(state.bytes)) return "its result has a ref from files() in it";
    size.bytes += sizeOf(state);
    size.inRedis += RECORD_WEIGHT + (state.kind === "inline" ? state.bytes.length : 0);
    for (const named of namedBy(state)) reached.add(named);
  }
  return size;
}

function onSettled(given: Tables, entry: Entry, out: StepOutput): void {
  const tables = given as CacheTables;
  if (!tables.cache.holds(entry) || entry.size) return;
  const { done, value } = (entry.walk ??= measure(tables, entry.objects)).next();
  if (!done) return subscribe(tables, entry, value, out);
  if (typeof value === "string")
    return value === FAILED ? dropEntry(tables, entry, out) : refuseEntry(tables, entry, value, out);
  accountEntry(tables, entry, -1);
  const due = entry.due === null ? null : tables.now + entry.due - entry.made;
  Object.assign(tables.cache.edit(entry), { size: value, made: tables.now, used: tables.now, due });
  accountEntry(tables, entry, 1);
  releaseFollowers(tables, entry);
}

export function addEntry(tables: CacheTables, entry: Entry): void {
  accountEntry(tables, tables.cache.add(entry), 1);
  tables.settled.add(entry);
}
