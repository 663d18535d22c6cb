// Loads the rows that hold resources or pin objects, once the rows that they name are there.
import type { AllocationId, JobId, ObjectId } from "../protocol/ids.js";
import { indexActor, newActor } from "./actors.js";
import { accountPinning, queueJobId, unscoped } from "./durable.js";
import { indexGroup, newGroup } from "./groups.js";
import type { Bundle } from "./groups.js";
import { laneFor } from "./lanes.js";
import { charge, moveBundle } from "./ledger.js";
import { NONE } from "./lists.js";
import { implyWatch } from "./objects.js";
import type { ObjectRecord } from "./records.js";
import { newAllocation, newJob } from "./rows.js";
import { shapeFor } from "./shapes.js";
import type { Needs } from "./shapes.js";
import type { StoredRows } from "./stored.js";
import { newSweep } from "./sweeps.js";
import { need } from "./table.js";
import type { Tables } from "./tables.js";
import { newTally } from "./tallies.js";
import { accountTether, itemId } from "./tethers.js";

export function restoreActor(tables: Tables, id: ObjectId, row: StoredRows["actors"]): void {
  const [className, name, detached, isPool, snapshotIds] = row;
  const handle = need(tables.objects, id, "object");
  const snapshots = snapshotIds.map((each) => each && need(tables.objects, each, "object"));
  indexActor(tables, tables.actors.restore(newActor({ handle, className, name, detached, isPool }, snapshots)));
}

export function restoreGroup(tables: Tables, id: ObjectId, row: StoredRows["groups"]): void {
  const [name, detached, strategy, serial, isRemoved, bundles, due = null] = row;
  const stored = { handle: need(tables.objects, id, "object"), name, detached, strategy, serial, isRemoved, due };
  const group = tables.groups.restore(
    newGroup(
      stored,
      bundles.map(([demand]) => demand),
    ),
  );
  for (const bundle of group.bundles) {
    const node = bundles[bundle.index]?.[1];
    if (node) moveBundle(tables, bundle, need(tables.nodes, node, "node"));
  }
  tables.nextSerial = Math.max(tables.nextSerial, serial + 1);
  indexGroup(tables, group);
}

export function restoreStream(
  tables: Tables,
  id: ObjectId,
  [window, read, unread, reader]: StoredRows["streams"],
): void {
  const handle = need(tables.objects, id, "object");
  const items = Array.from({ length: unread }, (_, index) => need(tables.objects, itemId(id, read + index), "object"));
  accountTether(tables, tables.streams.restore({ kind: "stream", id, handle, window, read, items, reader }), 1);
}

export function restoreWatchList(tables: Tables, id: string, row: StoredRows["watchLists"]): void {
  const [job, wantsValue, objects] = row;
  const list = tables.watchLists.restore({ id, job: need(tables.jobs, job, "job"), wantsValue, objects, left: 0 });
  for (const each of objects) {
    const object = tables.objects.get(each);
    if (object?.implied === true) implyWatch(list, object);
  }
}

export function restoreAllocation(tables: Tables, id: AllocationId, row: StoredRows["allocations"]): void {
  const [nodeId, job, shape, lent, place, serial = 0, isPreempted = false] = row;
  const lane = laneFor(need(tables.jobs, job, "job"), shapeFor(tables, JSON.parse(shape) as Needs));
  const node = need(tables.nodes, nodeId, "node");
  const bundle = place ? (need(tables.groups, place[0], "group").bundles[place[1]] as Bundle) : null;
  tables.nextSerial = Math.max(tables.nextSerial, serial + 1);
  // Nobody knows any more how long its queue is.
  const load = lane.shape.concurrency > 1 ? 0 : Infinity;
  const allocation = Object.assign(newAllocation({ id, node, bundle, lane, serial }), { lent, isPreempted, load });
  charge(tables, tables.allocations.restore(allocation));
}

export function restoreJob(tables: Tables, id: JobId, row: StoredRows["jobs"]): void {
  const [profile, phase, code, unobserved, warned, owner, fate = null, serial = 0, isAdmitted = true] = row;
  const stored = { phase, code: new Set(code), unobserved, warned: new Set(warned), fate, serial, isAdmitted };
  const job = tables.jobs.restore(Object.assign(newJob(id, profile, owner), stored));
  if (owner === "queue" && phase === "running") tables.queueJobs.set(queueJobId(profile), job);
  if (!isAdmitted && !profile.isClerk) tables.waitingJobs.add(job);
  for (const hash of code) need(tables.code, hash, "code").jobs++;
  tables.nextSerial = Math.max(tables.nextSerial, serial + 1);
}

export function restoreTally(
  tables: Tables,
  id: string,
  [finished, failed, millis, after, calledBy]: StoredRows["tallies"],
): void {
  const [job, name] = unscoped(id);
  const stored = { finished, failed, millis, after: new Set(after), calledBy: new Set(calledBy) };
  tables.tallies.restore(Object.assign(newTally(need(tables.jobs, job as JobId, "job"), name), stored));
}

export function restoreSweep(tables: Tables, id: string, row: StoredRows["sweeps"]): void {
  const [key, jobId, terms, spec, args, inputIds, refIds] = row;
  const objectsOf = (ids: ObjectId[]): ObjectRecord[] => ids.map((each) => need(tables.objects, each, "object"));
  const job = need(tables.jobs, jobId, "job");
  const sweep = newSweep({ id, key, job, terms, spec, args, inputs: objectsOf(inputIds), refs: objectsOf(refIds) });
  tables.fleet.sweeps.set(key, tables.sweeps.restore(sweep));
  accountPinning(tables, sweep, 1);
}

export function restoreRun(tables: Tables, id: ObjectId, [jobId, sweep, unit]: StoredRows["runs"]): void {
  const [job, object] = [need(tables.jobs, jobId, "job"), need(tables.objects, id, "object")];
  const run = tables.runs.restore({ kind: "run", id, job, sweep, unit, object });
  tables.fleet.sweeps.get(sweep)?.runs.set(unit, run);
  accountPinning(tables, run, 1);
}

export function restoreProgress(tables: Tables, id: string, [keys, setbacks]: StoredRows["progress"]): void {
  // The sweeps' own strings, so that all rows share them.
  const done = keys.map((key) => tables.fleet.sweeps.get(key)?.key ?? key);
  tables.progress.restore({ id, done, setbacks: setbacks.length > 0 ? setbacks : NONE });
}
