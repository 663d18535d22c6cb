// A job's start, and its wait for a place under its quotas' `maxapplications`.
import type { JobId } from "../protocol/ids.js";
import type { JobProfile } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { nodesNear } from "../scheduler/locality.js";
import { NONE } from "../state/lists.js";
import type { Job, ObjectRecord, Subscriber, Task, Watch } from "../state/records.js";
import { newJob } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { isHeldBack, makeReady } from "../state/tasks.js";
import type { StepOutput } from "./step-output.js";
import { warnOnce } from "./warnings.js";

/** A standing job never ends, so it takes no place under a `maxapplications`. */
export function addJob(tables: Tables, id: JobId, profile: JobProfile, owner: Job["owner"]): Job {
  const job = tables.jobs.add(newJob(id, profile, owner));
  job.serial = tables.nextSerial++;
  job.started = tables.now;
  job.isAdmitted = owner !== "driver";
  tables.hooks.jobAdded(tables, job);
  if (job.isAdmitted || profile.isControlOnly) return job;
  tables.waitingJobs.add(job);
  tables.mayAdmit = true;
  return job;
}

/** Features subscribe only for work that has started. */
function isOfRunningJob(waiter: Task | Watch | Subscriber): boolean {
  if (waiter.kind === "task") return waiter.spec.job.isAdmitted;
  return waiter.kind === "subscriber" || waiter.holder.kind !== "job" || waiter.holder.isAdmitted;
}

function hasAwaitedHandle({ handles }: Job): boolean {
  for (const { tasks, handle } of handles) {
    if (handle.watches.some(isOfRunningJob)) return true;
    for (const task of tasks) if (isOfRunningJob(task)) return true;
  }
  return false;
}

/** Other jobs can only know of the results that it has kept or submitted. */
function hasAwaitedResult({ tasks }: Job): boolean {
  const objects = new Set<ObjectRecord>();
  for (const { outlives, outputs } of tasks) if (outlives) for (const output of outputs) objects.add(output);
  for (const { waiters } of objects) {
    for (const waiter of waiters ?? NONE) {
      if (waiter.kind === "object") objects.add(waiter);
      else if (isOfRunningJob(waiter)) return true;
    }
  }
  return false;
}

function* releaseTasks(tables: Tables, tasks: Task[]): Generator<void> {
  for (const task of tasks) yield isHeldBack(task) ? makeReady(tables, task, nodesNear(tables, task)) : undefined;
}

/** By priority, and then in the order of arrival. */
export function admitJobs(tables: Tables, out: StepOutput): void {
  if (!tables.mayAdmit) return;
  tables.mayAdmit = false;
  for (const job of [...tables.waitingJobs].sort(
    (a, b) => b.profile.priority - a.profile.priority || a.serial - b.serial,
  )) {
    if (job.phase === "ending") continue;
    const full = job.quotas.find(({ maxJobs, jobs }) => maxJobs > 0 && jobs >= maxJobs);
    // A job that waits for this one may have the very place that this one waits for.
    if (full && !hasAwaitedHandle(job) && !hasAwaitedResult(job)) {
      const text = `Job ${show(job.profile.name)} is waiting: ${full.label} runs ${full.jobs} already, and its maxapplications is ${full.maxJobs}.`;
      warnOnce(tables, job, "maxapplications", () => text, out);
      continue;
    }
    if (full)
      out.log(
        "info",
        `Job ${show(job.profile.name)} (${job.id}) starts beyond the maxapplications of ${full.label}, since a running job waits for it.`,
      );
    Object.assign(tables.jobs.edit(job), { isAdmitted: true, admissionSerial: tables.nextSerial++ });
    for (const quota of job.quotas.slice(1)) quota.jobs++;
    tables.waitingJobs.delete(job);
    tables.hasNewRoom = true;
    tables.hooks.jobMoved(tables, job, "admitted", out);
    if (job.heldTasks.length > 0) tables.cascades.add(job.id, releaseTasks(tables, job.heldTasks.splice(0)));
  }
}
