// Finds, in freshly loaded tables, the cascades and waits that were under way.
import { isAlive, lineUp } from "../state/actors.js";
import { canonical, isHeld, namedBy } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { isSpent } from "../state/tasks.js";
import { bury } from "./actors.js";
import { cancelChildren } from "./cancelling.js";
import { awaitInputs, awaitMembers, enlist, removeSpent } from "./dependencies.js";
import { resumeFleet } from "./fleet.js";
import { freeEach } from "./freeing.js";
import { stopTasksIn } from "./groups.js";
import { windDown } from "./jobs.js";
import type { Outbox } from "./outbox.js";
import { awaitResult } from "./tickets.js";

function* rewrite(tables: Tables, object: ObjectRecord): Generator<void> {
  tables.outdated.delete(object);
  if (tables.objects.holds(object)) yield tables.objects.touch(object);
}

/** Changes no row: whatever does is put on the agenda, which keeps commits small. Pauses after each row. */
export function* resume(tables: Tables, out: Outbox): Generator<void> {
  for (const job of tables.jobs.values()) {
    if (job.phase !== "running") tables.closing.add(job);
    if (job.phase === "ending") tables.agenda.add(job.id, windDown(tables, job, out));
    else tables[job.owner === "driver" ? "throttled" : "untidy"].add(job);
  }
  for (const object of tables.objects.values()) {
    if (!isHeld(object)) tables.agenda.add(object.job, freeEach(tables, [object], out));
    if (tables.outdated.has(object)) tables.agenda.add(object.job, rewrite(tables, object));
    if (!tables.jobs.has(object.job) && namedBy(object.state).length > 0) tables.survivors.add(object);
    awaitMembers(tables, object, out);
    for (const watch of object.watches) enlist(tables, watch, canonical(object), out);
    yield;
  }
  for (const row of tables.tethers.values()) {
    tables.loose.add(row);
    if (row.kind === "stream") tables.stirredStreams.add(row);
    if (row.kind === "actor" && !isAlive(row)) tables.agenda.add(row.handle.job, bury(tables, row, out));
    if (row.kind === "group" && row.isRemoved) tables.agenda.add(row.handle.job, stopTasksIn(tables, row, out));
    yield;
  }
  for (const ticket of tables.tickets.values()) {
    yield ticket.due === null || ticket.waiting.length > 0 ? awaitResult(tables, ticket, out) : undefined;
  }
  for (const [id, [object]] of tables.keyedUnder) {
    if (object && !tables.tasks.has(id)) tables.spentRoots.push({ id, job: object.job });
  }
  for (const task of tables.tasks.values()) {
    if (isSpent(task)) tables.agenda.add(task.spec.job.id, removeSpent(tables, task));
    if (task.cancelling) tables.agenda.add(task.spec.job.id, cancelChildren(tables, task, out));
    if (task.state.kind === "waiting" || task.state.kind === "delayed") lineUp(task);
    yield awaitInputs(tables, task, out);
  }
  yield* resumeFleet(tables, out);
}
