// Actors, groups and streams each have an object as their handle, and end when nothing else reaches it.
import type { HandleRules } from "../handlers/feature.js";
import type { ObjectId } from "../protocol/ids.js";
import { addAmounts, type Amounts } from "../protocol/resources.js";
import type { Bundle, BundleOwner, HandleOwner, Job, ObjectRecord } from "./records.js";
import { scoped, unscoped } from "./scopes.js";
import type { Tables } from "./tables.js";

/** Enters (1) or withdraws (-1) a row in the indexes, with the pin on its handle. */
export function accountHandle(tables: Tables, owner: HandleOwner, sign: 1 | -1): void {
  owner.handle.pins += sign;
  tables.jobs.get(owner.handle.job)?.handles[sign === 1 ? "add" : "delete"](owner);
  if (sign === 1) tables.handles.set(owner.id, owner);
  else tables.handles.delete(owner.id);
}

export function rulesOf(tables: Tables, { kind }: HandleOwner): HandleRules {
  return tables.features.handles.get(kind) as HandleRules;
}

export function ownsBundles(owner: HandleOwner): owner is BundleOwner {
  return "bundles" in owner;
}

export function bundleOwnerAt(tables: Tables, id: ObjectId): BundleOwner | undefined {
  const owner = tables.handles.get(id);
  return owner && ownsBundles(owner) ? owner : undefined;
}

export function bundleOwners(tables: Tables): BundleOwner[] {
  return [...tables.handles.values()].filter(ownsBundles);
}

export function isPlaced({ bundles }: BundleOwner): boolean {
  return bundles.every(({ node }) => node !== null);
}

export function totalOf(bundles: readonly Pick<Bundle, "demand">[]): Amounts {
  return [...bundles.reduce((sums, { demand }) => addAmounts(sums, demand), new Map<string, number>())];
}

/** Actors and groups have their names within a tenant queue, each kind apart. */
export function nameId(queue: string, kind: "actor" | "group", name: string): string {
  return scoped(queue, `${kind} ${name}`);
}

export function plainName({ name }: { name: string | null }): string | null {
  return name && unscoped(unscoped(name)[1])[1];
}

/** Call when something lets go of an object that stays, in case it is a handle. */
export function noteRelease(tables: Tables, object: ObjectRecord): void {
  const owner = object.holders.length === 0 && tables.handles.size > 0 && tables.handles.get(object.id);
  if (owner) tables.releasedHandles.add(owner);
}

/** Whether no task uses it, and only the row itself and the task that makes its handle still name that. */
export function isAbandoned(tables: Tables, owner: HandleOwner): boolean {
  const { pins, holders, watches, state, creator } = owner.handle;
  const own = creator !== null && state.kind === "pending" ? 2 : 1;
  const isKept = owner.detached || owner.tasks.size > 0;
  return tables.handles.has(owner.id) && !isKept && pins === own && holders.length + watches.length === 0;
}

/** How many of a job's unfinished tasks would wait for ever, such as actors' lives. */
export function countIdleTasks(tables: Tables, job: Job): number {
  let count = 0;
  for (const owner of job.handles)
    if (owner.handle.state.kind === "pending") count += rulesOf(tables, owner).idleTasks?.(owner) ?? 0;
  return count;
}
