// A job's end. admission.ts has its start.
import type { MessageOf } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { hasCredit } from "../state/credit.js";
import { countIdleTasks, ownsBundles } from "../state/handles.js";
import { unkey } from "../state/keys.js";
import { namedBy, removeHolder } from "../state/objects.js";
import type { Job, ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { cancelWithJob } from "./cancelling.js";
import { releaseCode } from "./code.js";
import { depart } from "./departures.js";
import { settle } from "./dependencies.js";
import { newFailure } from "./failures.js";
import { breakCycles, freeIfUnheld } from "./freeing.js";
import { dropHoldings } from "./objects.js";
import { cancelUnwanted, hasOutlivingWork } from "./outliving.js";
import type { StepOutput } from "./step-output.js";

function setPhase(tables: Tables, job: Job, phase: Job["phase"]): void {
  tables.jobs.edit(job).phase = phase;
  tables.closing.add(job);
}

export function onFinish(tables: Tables, job: Job, { cancel, cause }: MessageOf<"finish">, out: StepOutput): void {
  const isCutShort = job.unfinished > countIdleTasks(tables, job);
  if (cancel) return onDriverGone(tables, job, out, cause ?? (isCutShort ? "Its driver disconnected." : null));
  setPhase(tables, job, "finishing");
  tables.hooks.jobMoved(tables, job, "finishing", out);
}

/** The job ends, unless some of its work outlives its driver. Then it goes on for that alone. */
export function onDriverGone(tables: Tables, job: Job, out: StepOutput, fate: string | null): void {
  if (job.phase === "ending" || !hasOutlivingWork(job)) return endJob(tables, job, out, fate);
  tables.jobs.edit(job).fate = fate;
  setPhase(tables, job, "finishing");
  releaseDriver(tables, job, out);
  tables.cascades.add(job.id, carryOn(tables, job, out));
}

export function isDriverless(tables: Tables, job: Job): boolean {
  return job.phase === "finishing" && job.owner === "driver" && !tables.senders.has(job.id);
}

/** Lets go of all that was only the driver's. */
export function* carryOn(tables: Tables, job: Job, out: StepOutput): Generator<void> {
  // Its barrier is the job's own, and the tasks that go on wait for it.
  yield* dropHoldings(tables, job, false, out, job.barrier);
  for (const object of job.objects) yield failIfUploading(tables, object, out);
  yield* cancelUnwanted(tables, job, out);
}

/** A name may have been dropped since, or a key may have expired. */
export function reviewDriverless(tables: Tables, out: StepOutput): void {
  for (const job of tables.closing)
    if (isDriverless(tables, job) && !tables.cascades.has(job.id))
      tables.cascades.add(job.id, cancelUnwanted(tables, job, out));
}

function failIfUploading(tables: Tables, object: ObjectRecord, out: StepOutput): void {
  if (object.state.kind !== "uploading") return;
  const message = `Object ${object.id} is lost: its job ended before it was uploaded.`;
  const failure = newFailure(tables, object.job, { code: "OBJECT_LOST", message });
  settle(tables, object, { kind: "failed", failure }, out);
}

function releaseDriver(tables: Tables, job: Job, out: StepOutput): void {
  out.reply(job, { type: "ended", unobserved: job.unobserved });
  const sender = tables.senders.get(job.id);
  if (sender) depart(tables, sender, { code: "CONNECTION", message: "The job has ended." }, false, out);
}

export function endJob(tables: Tables, job: Job, out: StepOutput, fate: string | null = null): void {
  if (job.phase === "ending") return;
  tables.jobs.edit(job).fate ??= fate;
  setPhase(tables, job, "ending");
  for (const taskSet of job.taskSets.values()) tables.backlog.delete(taskSet);
  tables.cascades.add(job.id, windDown(tables, job, out));
}

export function* windDown(tables: Tables, job: Job, out: StepOutput): Generator<void> {
  // What runs goes first: it is in other jobs' way.
  for (const { task } of job.attempts) yield cancelWithJob(tables, task, out);
  for (const task of job.tasks) {
    const { outputs } = task;
    cancelWithJob(tables, task, out);
    // Freed in the same commit, its outputs are deleted without having been written again.
    for (const output of outputs) {
      removeHolder(tables, job, output);
      freeIfUnheld(tables, output, out);
    }
    yield;
  }
  tables.hooks.jobMoved(tables, job, "cancelled", out);
  yield* dropHoldings(tables, job, false, out);
  for (const object of job.objects) {
    failIfUploading(tables, object, out);
    // A ticket may be retried in another job, so a key with an owner ends with that.
    if (object.keyed?.owner === null) unkey(tables, object);
    yield freeIfUnheld(tables, object, out);
  }
}

function removeJob(tables: Tables, job: Job, out: StepOutput): void {
  releaseDriver(tables, job, out);
  out.orderAll({ type: "jobEnded", job: job.id, keepsCode: tables.policy.codeKeep > 0 });
  for (const hash of job.code) releaseCode(tables, job, hash, out);
  tables.jobs.delete(job);
  tables.waitingJobs.delete(job);
  tables.mayAdmit = true;
  tables.closing.delete(job);
  tables.throttled.delete(job);
  tables.hooks.jobMoved(tables, job, "removed", out);
  out.log("info", `Job ${show(job.profile.name)} (${job.id}) has ended.`);
}

/** This job may have been the last to hold a cycle that an earlier one made. */
function* close(tables: Tables, job: Job, out: StepOutput): Generator<void> {
  const { survivors } = tables;
  for (const object of job.objects) if (namedBy(object.state).length > 0) survivors.add(object);
  yield* breakCycles(tables, new Set([...job.objects, ...survivors]), out);
  for (const object of survivors) if (!tables.objects.holds(object)) survivors.delete(object);
  removeJob(tables, job, out);
}

/** Whether its tasks are over, and the answers that they settled have gone out. */
function isComplete(tables: Tables, job: Job): boolean {
  if (job.owner !== "driver" && tables.settled.size > 0) return false;
  if (tables.cascades.has(job.id) || tables.senders.get(job.id)?.heldBack.length || tables.releasedHandles.size > 0)
    return false;
  return job.unfinished === countIdleTasks(tables, job);
}

/** Moves on the jobs that wait for their tasks, for their clean-up or for credit. */
export function advanceJobs(tables: Tables, out: StepOutput): void {
  for (const job of tables.closing) {
    if (job.phase === "finishing" && isComplete(tables, job)) endJob(tables, job, out);
    const isQuiet = job.phase === "ending" && job.tasks.size === 0 && !tables.cascades.has(job.id);
    // A job pays for its bundles until they are given back.
    if (isQuiet && ![...job.handles].some(ownsBundles)) tables.cascades.add(job.id, close(tables, job, out));
  }
  for (const job of tables.throttled) {
    if (!hasCredit(tables, job)) continue;
    tables.throttled.delete(job);
    out.acknowledge(job);
  }
}
