// Loads the rows that hold resources or pin objects, once the rows that they name are there.
import type { AllocationId, ObjectId } from "../protocol/ids.js";
import { indexActor, newActor } from "./actors.js";
import { indexGroup, newGroup } from "./groups.js";
import type { Bundle } from "./groups.js";
import { laneFor } from "./lanes.js";
import { charge, moveBundle } from "./ledger.js";
import { shapeFor } from "./shapes.js";
import type { Needs } from "./shapes.js";
import type { StoredRows } from "./stored.js";
import { need } from "./table.js";
import type { Tables } from "./tables.js";
import { accountTether, itemId } from "./tethers.js";

export function restoreActor(tables: Tables, id: ObjectId, row: StoredRows["actors"]): void {
  const [className, name, detached, isPool, snapshotIds] = row;
  const handle = need(tables.objects, id, "object");
  const snapshots = snapshotIds.map((each) => each && need(tables.objects, each, "object"));
  indexActor(tables, tables.actors.restore(newActor({ handle, className, name, detached, isPool }, snapshots)));
}

export function restoreGroup(tables: Tables, id: ObjectId, row: StoredRows["groups"]): void {
  const [name, detached, strategy, serial, isRemoved, bundles] = row;
  const stored = { handle: need(tables.objects, id, "object"), name, detached, strategy, serial, isRemoved };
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

export function restoreAllocation(tables: Tables, id: AllocationId, row: StoredRows["allocations"]): void {
  const [nodeId, job, shape, lent, place] = row;
  const lane = laneFor(need(tables.jobs, job, "job"), shapeFor(tables, JSON.parse(shape) as Needs));
  const node = need(tables.nodes, nodeId, "node");
  const bundle = place ? (need(tables.groups, place[0], "group").bundles[place[1]] as Bundle) : null;
  // Nobody knows any more how long its queue is.
  const load = lane.shape.concurrency > 1 ? 0 : Infinity;
  charge(tables, tables.allocations.restore({ id, node, bundle, lane, lent, attempts: 0, waiting: 0, load }));
}
