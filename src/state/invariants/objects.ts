import { isAbandoned, ownsBundles } from "../handles.js";
import { hasKeys } from "../keys.js";
import { canonical, isHeld, isSettled, namedBy, senderOf, sizeOf } from "../objects.js";
import type { ObjectRecord, Waiter } from "../records.js";
import { tableOf } from "../stored.js";
import type { Tables } from "../tables.js";
import { Counter, differs, type Breaches } from "./counting.js";

export function* checkObjects(tables: Tables, atRest: boolean): Breaches {
  const pins = new Counter<ObjectRecord>();
  const failed = new Counter<string>();
  const outputs = new Set<ObjectRecord>();
  let bytes = 0;
  for (const task of tables.tasks.values()) {
    for (const object of [...task.inputs, ...task.refs, ...task.outputs]) pins.add(object);
    for (const output of task.outputs) outputs.add(output);
  }
  for (const [name, { pins: pinsOf }] of tables.features.forms)
    if (pinsOf) for (const row of tableOf(tables, name).values()) for (const object of pinsOf(row)) pins.add(object);
  for (const { handle } of tables.handles.values()) {
    pins.add(handle);
    if (handle.creator === null && handle.state.kind === "pending") outputs.add(handle);
  }
  for (const { state } of tables.objects.values()) {
    for (const named of namedBy(state)) pins.add(named);
    if (state.kind === "failed") failed.add(state.failure.id);
    bytes += sizeOf(state);
  }
  for (const object of pins.keys()) if (!tables.objects.holds(object)) yield `Object ${object.id} is in use but freed.`;
  for (const object of tables.objects.values()) {
    const { id, state } = object;
    yield* differs(`The pin count of object ${id}`, object.pins, pins.of(object));
    if ((state.kind === "pending") !== outputs.has(object)) yield `Object ${id} is ${state.kind}, unlike its task.`;
    if ((state.kind === "alias") !== tables.aliases.has(id)) yield `Object ${id} and the alias table disagree.`;
    if (state.kind === "failed" && !tables.failures.holds(state.failure)) yield `Object ${id} has lost its error.`;
    if (state.kind === "blob" && tables.trash.has(state.blob.key)) yield `The blob of object ${id} is in the trash.`;
    if (!atRest) continue;
    if (!isHeld(object)) yield `Nothing holds object ${id}, yet it is not freed.`;
    const isOwned = object.keyed?.owner ? hasKeys(tables, object.keyed.owner) : tables.jobs.has(object.job);
    if (object.keyed && !isOwned) yield `The key of object ${id} has outlived its owner.`;
    for (const holder of [...object.holders, ...object.watches.map((watch) => watch.holder)]) {
      const alive = holder.kind === "job" ? tables.jobs.holds(holder) : tables.attempts.holds(holder);
      if (!alive) yield `Object ${id} is held by ${holder.kind} ${holder.id}, which has ended.`;
    }
  }
  for (const { id } of tables.aliases.values()) if (!tables.objects.has(id)) yield `Alias ${id} has no object.`;
  for (const { id, objects } of tables.failures.values()) {
    yield* differs(`The use of error ${id}`, objects, failed.of(id));
    if (objects === 0) yield `No object has failed with error ${id}, yet it is kept.`;
  }
  yield* differs("The size of all objects", tables.objectBytes, bytes);
}

/** Whoever waits must be on the list of each unsettled object that it needs, or it would wait for ever. */
export function* checkWaiting(name: string, waiter: Waiter, needs: readonly ObjectRecord[], missing: number): Breaches {
  const ends = [...new Set(needs.map(canonical))];
  const unsettled = ends.filter((end) => !isSettled(end));
  yield* differs(`What ${name} misses`, missing, unsettled.length);
  if (ends.some(({ state }) => state.kind === "failed")) yield `An input of ${name} has failed, but it has not.`;
  for (const end of unsettled) if (!end.waiters?.has(waiter)) yield `Object ${end.id} would not wake ${name}.`;
}

export function* checkWaiters(tables: Tables): Breaches {
  for (const task of tables.tasks.values()) {
    const { id, state } = task;
    // A delayed task looks at its inputs when its time has come.
    if (state.kind === "finished" || state.kind === "delayed") continue;
    if (state.kind === "assigned" && state.attempt.isEarly) continue;
    yield* checkWaiting(`task ${id}`, task, task.inputs, state.kind === "waiting" ? state.missing : 0);
    if (state.kind === "waiting" && state.missing === 0 && !state.isHeld) yield `Task ${id} waits for nothing.`;
  }
  for (const object of tables.objects.values()) {
    const { id, state, watches } = object;
    if (state.kind === "list") yield* checkWaiting(`list ${id}`, object, state.members, state.missing);
    for (const watch of watches) {
      const sender = senderOf(tables, watch.holder);
      if (!isSettled(canonical(object))) yield* checkWaiting(`a watch of ${id}`, watch, [object], 1);
      else if (!sender?.heldBack.length) yield `A watch of settled object ${id} is not answered.`;
    }
  }
}

export function* checkHandles(tables: Tables): Breaches {
  for (const owner of tables.handles.values()) {
    const { kind, id, handle } = owner;
    if (ownsBundles(owner) && owner.isRemoved) continue;
    if (isAbandoned(tables, owner) && !tables.releasedHandles.has(owner))
      yield `Nothing reaches ${kind} ${id}, yet it goes on.`;
    // A task's output may outlast its job.
    if (handle.creator === null && !tables.jobs.has(handle.job)) yield `A job has left ${kind} ${id} behind.`;
  }
}
