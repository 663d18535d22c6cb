// Finds, in freshly loaded tables, the cascades and waits that were under way.
import type { AttemptId } from "../protocol/ids.js";
import { canonical, isHeld, namedBy } from "../state/objects.js";
import type { Job, ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { isSpent } from "../state/tasks.js";
import { cancelChildren } from "./cancelling.js";
import { awaitInputs, awaitMembers, enlist, removeSpent } from "./dependencies.js";
import { freeEach } from "./freeing.js";
import { carryOn, isDriverless, windDown } from "./jobs.js";
import type { StepOutput } from "./step-output.js";

function* rewrite(tables: Tables, object: ObjectRecord): Generator<void> {
  tables.outdated.delete(object);
  if (tables.objects.holds(object)) yield void tables.objects.edit(object);
}

/** Once no stored object names them. */
function* forgetFailedHolders(tables: Tables, job: Job, ids: AttemptId[]): Generator<void> {
  for (const object of tables.outdated) yield* rewrite(tables, object);
  for (const id of ids) tables.jobs.edit(job).failedHolders.delete(id);
}

/** Changes no row: whatever does is put in the cascade queue, which keeps commits small. Pauses after each row. */
export function* resume(tables: Tables, out: StepOutput): Generator<void> {
  for (const job of tables.jobs.values()) {
    if (job.phase !== "running") tables.closing.add(job);
    if (job.failedHolders.size > 0)
      tables.cascades.add(job.id, forgetFailedHolders(tables, job, [...job.failedHolders]));
    if (job.phase === "ending") tables.cascades.add(job.id, windDown(tables, job, out));
    else if (isDriverless(tables, job)) tables.cascades.add(job.id, carryOn(tables, job, out));
    else tables[job.owner === "driver" ? "throttled" : "dirtyJobs"].add(job);
  }
  for (const object of tables.objects.values()) {
    if (!isHeld(object) || object.referrer) tables.cascades.add(object.job, freeEach(tables, [object], out));
    if (tables.outdated.has(object)) tables.cascades.add(object.job, rewrite(tables, object));
    if (!tables.jobs.has(object.job) && namedBy(object.state).length > 0) tables.survivors.add(object);
    awaitMembers(tables, object, out);
    for (const watch of object.watches) enlist(tables, watch, canonical(object), out);
    yield;
  }
  for (const owner of tables.handles.values()) tables.releasedHandles.add(owner);
  for (const owner of tables.keyedUnder.keys()) tables.spentRoots.push(owner);
  for (const task of tables.tasks.values()) {
    if (isSpent(task)) tables.cascades.add(task.spec.job.id, removeSpent(tables, task));
    if (task.cancelling) tables.cascades.add(task.spec.job.id, cancelChildren(tables, task, out));

    yield awaitInputs(tables, task, out);
  }
  for (const feature of tables.features.list) if (feature.resume) yield* feature.resume(tables, out);
}
