// An object is freed once nothing holds it, and takes with it what only it held.
import { partitionOf, uploaderOf } from "../protocol/ids.js";
import { ingressTimeOf } from "../protocol/submissions.js";
import { noteRelease } from "../state/handles.js";
import { isHeld, namedBy, removeObject, setObjectState } from "../state/objects.js";
import { EMPTY, PENDING, type Failure, type Node, type ObjectRecord, type ObjectState } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { excuse } from "./failures.js";
import type { StepOutput } from "./step-output.js";
import { skipAlias } from "./tail-calls.js";

/** By this long after an upload at ingress, its message is in the inbox or never will be. */
export const INGRESS_GRACE = 15 * 60_000;
const SHOWN_FAILURES = 5;

/** Has a replica delete a blob of this partition, unless a row names it. */
export function discardBlob(tables: Tables, key: string, out: StepOutput): void {
  const { blobPrefix, partition } = tables.setup;
  if (!key.startsWith(blobPrefix) || partitionOf(uploaderOf(key)) !== partition) return;
  if (tables.blobs.has(key) || tables.trash.has(key) || tables.hooks.keepsBlob(tables, key, false)) return;
  tables.trash.add({ id: key });
  out.effects.trashed = true;
}

/** For a blob that the janitor has found: its uploader may yet name it, unless it is dead. */
export function discardIfStray(tables: Tables, key: string, out: StepOutput): void {
  const uploader = uploaderOf(key);
  const isRecent = (ingressTimeOf(uploader) ?? -Infinity) + INGRESS_GRACE > tables.heardUpTo;
  if (!isRecent && !tables.senders.has(uploader) && !tables.hooks.keepsBlob(tables, key, true))
    discardBlob(tables, key, out);
}

export function dropCopy(node: Node, key: string, out: StepOutput): void {
  const last = out.lastOrder(node, key.length);
  if (last?.type === "drop") last.keys.push(key);
  else out.order(node, { type: "drop", keys: [key] });
}

function forgetFailure(tables: Tables, failure: Failure): void {
  tables.failures.delete(failure);
  const job = tables.jobs.get(failure.job);
  if (failure.observed || !job) return;
  const { count, errors } = job.unobserved;
  tables.jobs.edit(job).unobserved = { count: count + 1, errors: [...errors, failure.error].slice(0, SHOWN_FAILURES) };
}

/** Gives an object another state, and lets go of all that the old one kept. */
export function replaceState(tables: Tables, object: ObjectRecord, state: ObjectState, out: StepOutput): void {
  const old = object.state;
  // A load may have excused it after it had failed, or had become an alias.
  if (object.excused) excuse(tables, object);
  setObjectState(tables, object, state);
  if (old.kind === "failed" && old.failure.objects === 0) forgetFailure(tables, old.failure);
  if (old.kind === "blob") {
    // Should its home be storing it right now, that node's report or its death has it removed.
    if (old.home) tables.hooks.localBlob(tables, object, "left", out);
    else discardBlob(tables, old.blob.key, out);
    for (const node of old.copies) dropCopy(node, old.blob.key, out);
  }
  const named = namedBy(old);
  if (named.length > 0) tables.cascades.add(object.job, freeEach(tables, named, out));
}

export function freeIfUnheld(tables: Tables, object: ObjectRecord, out: StepOutput): void {
  if (object.referrer) skipAlias(tables, object);
  if (isHeld(object)) return noteRelease(tables, object);
  if (!tables.objects.holds(object)) return;
  replaceState(tables, object, PENDING, out);
  removeObject(tables, object);
}

export function* freeEach(tables: Tables, objects: Iterable<ObjectRecord>, out: StepOutput): Generator<void> {
  for (const object of objects) yield freeIfUnheld(tables, object, out);
}

/** Counting cannot free objects that only hold each other. This empties those, and counting does the rest. */
export function* breakCycles(tables: Tables, among: Set<ObjectRecord>, out: StepOutput): Generator<void> {
  const inner = new Map<ObjectRecord, number>();
  for (const { state } of among) for (const named of namedBy(state)) inner.set(named, (inner.get(named) ?? 0) + 1);
  const isRoot = (object: ObjectRecord): boolean => isHeld({ ...object, pins: object.pins - (inner.get(object) ?? 0) });
  const reached = new Set([...among].filter(isRoot));
  for (const { state } of reached) for (const named of namedBy(state)) if (among.has(named)) reached.add(named);
  for (const object of [...among]) {
    if (!reached.has(object) && tables.objects.holds(object)) replaceState(tables, object, EMPTY, out);
    yield freeIfUnheld(tables, object, out);
  }
}
