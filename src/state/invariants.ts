// Recomputes the books from the rows and names every difference. For tests and `heddle check`, not for scheduling.
import { Counter, differs } from "./checks/counting.js";
import type { Breaches } from "./checks/counting.js";
import { checkLedger } from "./checks/ledger.js";
import { checkFleet } from "./checks/targets.js";
import { checkTenants } from "./checks/tenants.js";
import { checkTethers } from "./checks/tethers.js";
import { pinnedBy, pinningRows } from "./durable.js";
import { canonical, isHeld, isSettled, namedBy, sizeOf } from "./objects.js";
import type { ObjectRecord, Waiter } from "./records.js";
import type { Tables } from "./tables.js";
import { isSpent } from "./tasks.js";
import { mayRun } from "./tenants.js";
import { pinnedByTether } from "./tethers.js";

function* checkObjects(tables: Tables, atRest: boolean): Breaches {
  const pins = new Counter<ObjectRecord>();
  const failed = new Counter<string>();
  const outputs = new Set<ObjectRecord>();
  let bytes = 0;
  for (const task of tables.tasks.values()) {
    for (const object of [...task.inputs, ...task.refs, ...task.outputs]) pins.add(object);
    for (const output of task.outputs) outputs.add(output);
  }
  for (const row of pinningRows(tables)) for (const object of pinnedBy(row)) pins.add(object);
  for (const row of tables.tethers.values()) {
    for (const object of pinnedByTether(row)) pins.add(object);
    if (row.kind !== "stream" && row.handle.state.kind === "pending") outputs.add(row.handle);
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
    if (object.keyed && !tables.jobs.has(object.job)) yield `The key of object ${id} has outlived its job.`;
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
function* checkWaiting(name: string, waiter: Waiter, needs: readonly ObjectRecord[], missing: number): Breaches {
  const ends = [...new Set(needs.map(canonical))];
  const unsettled = ends.filter((end) => !isSettled(end));
  yield* differs(`What ${name} misses`, missing, unsettled.length);
  if (ends.some(({ state }) => state.kind === "failed")) yield `An input of ${name} has failed, but it has not.`;
  for (const end of unsettled) if (!end.waiters?.has(waiter)) yield `Object ${end.id} would not wake ${name}.`;
}

function* checkWaiters(tables: Tables): Breaches {
  for (const task of tables.tasks.values()) {
    const { id, state } = task;
    if (state.kind === "finished" || (state.kind === "assigned" && state.attempt.isEarly)) continue;
    yield* checkWaiting(`task ${id}`, task, task.inputs, state.kind === "waiting" ? state.missing : 0);
    if (state.kind === "waiting" && state.missing === 0) yield `Task ${id} waits for nothing.`;
  }
  for (const object of tables.objects.values()) {
    const { id, state, watches } = object;
    if (state.kind === "list") yield* checkWaiting(`list ${id}`, object, state.members, state.missing);
    for (const watch of watches) {
      const sender = tables.senders.get(watch.holder.kind === "job" ? watch.holder.id : watch.holder.node.id);
      if (!isSettled(canonical(object))) yield* checkWaiting(`a watch of ${id}`, watch, [object], 1);
      else if (!sender?.heldBack.length) yield `A watch of settled object ${id} is not answered.`;
    }
  }
}

function* checkTasks(tables: Tables, atRest: boolean): Breaches {
  const states = new Counter<string>();
  const owned = new Counter<object>();
  for (const task of tables.tasks.values()) {
    const { id, state, spec, parent } = task;
    states.add(state.kind);
    owned.add(spec);
    if (state.kind !== "finished") owned.add(spec.job);
    if (state.kind === "ready") owned.add(state.lane);
    if (!tables.jobs.holds(spec.job)) yield `Task ${id} has outlived its job.`;
    if (!spec.task.method && !tables.code.has(spec.task.code)) yield `The code of task ${id} is gone.`;
    if (parent && !tables.tasks.holds(parent)) yield `The parent of task ${id} is gone.`;
    if (state.kind === "assigned" && !tables.attempts.holds(state.attempt)) yield `Task ${id} has lost its attempt.`;
    if (!atRest) continue;
    if (isSpent(task)) yield `Task ${id} is finished, yet its row is kept.`;
    if (state.kind !== "finished" && spec.job.phase === "ending") yield `Task ${id} is not cancelled with its job.`;
  }
  for (const [kind, count] of Object.entries(tables.taskCounts)) {
    yield* differs(`The number of ${kind} tasks`, count, states.of(kind));
  }
  for (const spec of tables.specs.values()) {
    yield* differs(`The use of spec ${spec.id}`, spec.tasks, owned.of(spec));
    if (spec.tasks === 0) yield `No task uses spec ${spec.id}, yet it is kept.`;
  }
  for (const job of tables.jobs.values()) {
    yield* differs(`The unfinished work of job ${job.id}`, job.unfinished, owned.of(job));
    if (job.owner === "driver" && job.phase !== "ending" && !tables.senders.has(job.id))
      yield `Job ${job.id} has no driver.`;
    for (const lane of job.lanes.values()) {
      yield* differs(`The ready work of job ${job.id}`, lane.ready, owned.of(lane));
      if (lane.ready > 0 && mayRun(job) && !tables.backlog.has(lane)) yield `Job ${job.id} is overlooked.`;
    }
  }
  for (const { id, jobs } of tables.code.values()) if (jobs <= 0) yield `No job uses code ${id}, yet it is kept.`;
}

function* checkDurable(tables: Tables, atRest: boolean): Breaches {
  for (const { id, job, versions } of tables.deployments.values()) {
    if (!tables.jobs.holds(job) || job.phase !== "running") yield `Deployment ${id} has no running job.`;
    for (const { hash } of versions)
      if (!job.code.has(hash)) yield `Deployment ${id} has lost the code of version ${hash}.`;
  }
  for (const { id } of tables.throttles.values())
    if (!tables.deployments.has(id)) yield `${id} is throttled but not deployed.`;
  for (const { id, job, spec } of tables.schedules.values()) {
    if (!tables.jobs.holds(job) || !job.code.has(spec.code)) yield `Schedule ${id} has lost its code.`;
  }
  for (const ticket of atRest ? tables.tickets.values() : []) {
    const end = canonical(ticket.exported[0] ?? ticket.result);
    const isOpen = ticket.due === null || ticket.waiting.length > 0;
    if (!isSettled(end)) yield* checkWaiting(`key ${ticket.id}`, ticket, [end], 1);
    else if (isOpen && !tables.settledTickets.has(ticket))
      yield `Key ${ticket.id} has its result, but is not answered.`;
  }
}

/** One sentence for each breach. Some rules hold only while no cascade is under way, and are checked only then. */
export function checkInvariants(tables: Tables): string[] {
  const atRest = tables.agenda.isEmpty;
  return [
    ...checkObjects(tables, atRest),
    ...checkTasks(tables, atRest),
    ...checkLedger(tables),
    ...checkTenants(tables),
    ...checkDurable(tables, atRest),
    ...checkFleet(tables, atRest),
    ...checkTethers(tables, atRest),
    ...(atRest ? checkWaiters(tables) : []),
  ];
}
