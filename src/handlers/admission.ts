// A job's start, and its wait for a place under its quotas' `maxapplications`.
import type { JobId } from "../protocol/ids.js";
import type { JobProfile } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { nodesNear } from "../scheduler/locality.js";
import type { Job, Task } from "../state/records.js";
import { newJob } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import type { StepOutput } from "./step-output.js";
import { warnOnce } from "./warnings.js";
import { isHeldBack, makeReady } from "../state/tasks.js";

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

/** Whether a running job waits for one of its named actors or groups. That job may have the place that it waits for. */
function isAwaited({ handles }: Job): boolean {
  for (const { tasks, handle } of handles) {
    if (handle.watches.some(({ holder }) => holder.kind !== "job" || holder.isAdmitted)) return true;
    for (const { spec } of tasks) if (spec.job.isAdmitted) return true;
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
    if (full && !isAwaited(job)) {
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
