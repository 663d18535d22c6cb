// A job's end.
import type { MessageOf } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { hasCredit } from "../state/credit.js";
import { namedBy, removeHolder } from "../state/objects.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { detachJob } from "../state/tenants.js";
import { countResidents, loosen } from "../state/tethers.js";
import { cancelWithJob } from "./cancelling.js";
import { releaseCode } from "./code.js";
import { depart } from "./departures.js";
import { settle } from "./dependencies.js";
import { newFailure } from "./failures.js";
import { breakCycles, freeIfUnheld } from "./freeing.js";
import { removeGroup } from "./groups.js";
import { recordJob } from "./history.js";
import { dropHoldings } from "./objects.js";
import type { Outbox } from "./outbox.js";

function setPhase(tables: Tables, job: Job, phase: Job["phase"]): void {
  job.phase = phase;
  tables.jobs.touch(job);
  tables.closing.add(job);
}

export function onFinish(tables: Tables, job: Job, { cancel }: MessageOf<"finish">, out: Outbox): void {
  const isCutShort = job.unfinished > countResidents(job);
  if (cancel) return endJob(tables, job, out, isCutShort ? "Its driver disconnected." : null);
  setPhase(tables, job, "finishing");
  // The driver reads no more, and a paused stream may be keeping an actor from its other calls.
  for (const { kind, handle } of job.tethers) {
    if (kind !== "stream") continue;
    removeHolder(tables, job, handle);
    loosen(tables, handle);
  }
}

export function endJob(tables: Tables, job: Job, out: Outbox, fate: string | null = null): void {
  if (job.phase === "ending") return;
  job.fate = fate;
  setPhase(tables, job, "ending");
  for (const lane of job.lanes.values()) tables.backlog.delete(lane);
  tables.agenda.add(job.id, windDown(tables, job, out));
}

export function* windDown(tables: Tables, job: Job, out: Outbox): Generator<void> {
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
  for (const row of job.tethers) if (row.kind === "group") yield void removeGroup(tables, row, out);
  yield* dropHoldings(tables, job, false, out);
  for (const object of job.objects) {
    if (object.state.kind === "uploading") {
      const message = `Object ${object.id} is lost: its job ended before it was uploaded.`;
      settle(
        tables,
        object,
        { kind: "failed", failure: newFailure(tables, job.id, { code: "OBJECT_LOST", message }) },
        out,
      );
    }
    if (object.keyed) tables.objects.touch(object);
    object.keyed = false;
    yield freeIfUnheld(tables, object, out);
  }
}

function removeJob(tables: Tables, job: Job, out: Outbox): void {
  out.reply(job, { type: "ended", unobserved: job.unobserved });
  out.orderAll({ type: "jobEnded", job: job.id });
  for (const hash of job.code) releaseCode(tables, job, hash, out);
  const sender = tables.senders.get(job.id);
  if (sender) depart(tables, sender, { code: "CONNECTION", message: "The job has ended." }, false, out);
  tables.jobs.delete(job);
  detachJob(tables, job);
  tables.closing.delete(job);
  tables.throttled.delete(job);
  recordJob(tables, job, "ended");
  for (const tally of job.tallies.values()) tables.tallies.delete(tally);
  out.event("info", `Job ${show(job.profile.name)} (${job.id}) has ended.`);
}

/** This job may have been the last to hold a cycle that an earlier one made. */
function* close(tables: Tables, job: Job, out: Outbox): Generator<void> {
  const { survivors } = tables;
  for (const object of job.objects) if (namedBy(object.state).length > 0) survivors.add(object);
  yield* breakCycles(tables, new Set([...job.objects, ...survivors]), out);
  for (const object of survivors) if (!tables.objects.holds(object)) survivors.delete(object);
  removeJob(tables, job, out);
}

/** Whether its tasks are over, and the answers that they settled have gone out. */
function isComplete(tables: Tables, job: Job): boolean {
  if (job.owner !== "driver" && tables.settledTickets.size > 0) return false;
  if (tables.agenda.has(job.id) || tables.senders.get(job.id)?.heldBack.length || tables.loose.size > 0) return false;
  return job.unfinished === countResidents(job);
}

/** A job pays for its groups until they have given their bundles back. */
function hasGroups({ tethers }: Job): boolean {
  return [...tethers].some(({ kind }) => kind === "group");
}

/** Moves on the jobs that wait for their tasks, for their clean-up or for credit. */
export function advanceJobs(tables: Tables, out: Outbox): void {
  for (const job of tables.closing) {
    if (job.phase === "finishing" && isComplete(tables, job)) endJob(tables, job, out);
    const isQuiet = job.phase === "ending" && job.tasks.size === 0 && !tables.agenda.has(job.id) && !hasGroups(job);
    if (isQuiet) tables.agenda.add(job.id, close(tables, job, out));
  }
  for (const job of tables.throttled) {
    if (!hasCredit(tables, job)) continue;
    tables.throttled.delete(job);
    out.acknowledge(job);
  }
}
