// A sweep's runs: each is a task of its standing job, and its result is the sweep's progress on one target.
import { retire, settle, subscribe } from "../../handlers/dependencies.js";
import { observe } from "../../handlers/failures.js";
import { dropClaim, startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskSpec } from "../../protocol/options.js";
import { INCOMPLETE } from "../../protocol/sweeps.js";
import { NOT_SMALL, readSmall } from "../../protocol/values/small-values.js";
import { clip } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { accountClaim } from "../../state/claims.js";
import { NONE } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import { EMPTY, type Job, type ObjectRecord, type ObjectState, type Task } from "../../state/records.js";
import { TARGETS_JOB } from "../targets/changes.js";
import { fitOf } from "../targets/fit.js";
import { isOffered } from "../targets/wait-queues.js";
import { retryStateOf, review, setProgress } from "./progress.js";
import { claimOfRun, policyOf, type Progress, type Run, type Sweep, type SweepTables } from "./state.js";
import { nextUnit, sweepsInTurn } from "./turns.js";

const LONGEST_CAUSE = 300;

/** The sweep's backoff takes the place of the task's retries. */
function specOfRun(tables: SweepTables, { key, spec, terms }: Sweep): TaskSpec {
  const targeting = { names: [], uses: NONE, killOrphansAfter: null, ...spec.targeting, sweep: key };
  const priority = policyOf(tables) === "ranked-priority" ? terms.priority : spec.priority;
  return { ...spec, retries: 0, priority, targeting };
}

export function newRun(object: ObjectRecord, job: Job, sweep: string, unit: string): Run {
  return { kind: "subscriber", onSettled: onRunSettled, id: object.id, job, sweep, unit, object };
}

function startRun(tables: SweepTables, sweep: Sweep, unit: string, out: StepOutput): void {
  const { job, key, args, inputs, refs } = sweep;
  const parts = { args, inputs, refs, until: null };
  const [object] = startTask(tables, job, specOfRun(tables, sweep), parts, out) as [ObjectRecord];
  const run = tables.runs.add(newRun(object, job, key, unit));
  accountClaim(tables, claimOfRun(run), 1);
  subscribe(tables, run, object, out);
  sweep.runs.set(unit, run);
  sweep.offer = tables.tasks.get(run.id) as Task;
  review(tables, sweep, unit);
}

/** Keeps one run ready for each kind of room that sweeps need. The next is chosen when that one has a node. */
export function offerRuns(tables: SweepTables, spend: () => boolean, out: StepOutput): void {
  const served = new Set<string>();
  for (const { offer, roomKey } of tables.sweeps.values()) if (isOffered(offer)) served.add(roomKey);
  for (const sweep of sweepsInTurn(tables)) {
    // While one run waits for the sweep's arguments, any other would too.
    if (served.has(sweep.roomKey) || sweep.offer?.state.kind === "waiting") continue;
    const unit = nextUnit(tables, sweep, spend);
    if (unit === undefined) continue;
    startRun(tables, sweep, unit, out);
    if (isOffered(sweep.offer)) served.add(sweep.roomKey);
  }
  tables.targetIndex.mayOffer = !spend();
}

/** Its task, if it has not ended, goes on by itself. */
export function removeRun(tables: SweepTables, run: Run, out: StepOutput): void {
  const sweep = tables.sweepsByKey.get(run.sweep);
  const end = canonical(run.object);
  end.waiters?.delete(run);
  tables.runs.delete(run);
  dropClaim(tables, claimOfRun(run), out);
  sweep?.runs.delete(run.unit);
  if (sweep) review(tables, sweep, run.unit);
}

/** Takes back a run that has no node, as if it had never been made. */
function withdraw(tables: SweepTables, task: Task, out: StepOutput): void {
  const run = tables.runs.get(task.id);
  if (run) removeRun(tables, run, out);
  for (const output of task.outputs) settle(tables, output, EMPTY, out);
  retire(tables, task, out);
}

/** A run whose targets have filled up since it was offered is withdrawn. */
export function withdrawIfFull(tables: SweepTables, task: Task, out: StepOutput): boolean {
  const key = task.spec.task.targeting?.sweep;
  if (!key) return false;
  if ("taken" in fitOf(tables, task)) {
    const sweep = tables.sweepsByKey.get(key);
    if (sweep) sweep.turn = ++tables.sweepTurns;
    return false;
  }
  out.weight += RECORD_WEIGHT;
  withdraw(tables, task, out);
  return true;
}

/** Whether a run's task has yet to get a node. */
function awaitsNode(task: Task): boolean {
  return isOffered(task) || task.state.kind === "waiting";
}

export function withdrawOffers(tables: SweepTables, sweep: Sweep, out: StepOutput): void {
  for (const { id } of [...sweep.runs.values()]) {
    const task = tables.tasks.get(id);
    if (task && awaitsNode(task)) withdraw(tables, task, out);
  }
}

function isIncomplete(state: ObjectState): boolean {
  return (state.kind === "inline" ? readSmall(state.bytes) : NOT_SMALL) === INCOMPLETE;
}

function countFailure(tables: SweepTables, sweep: Sweep, unit: string, cause: string): void {
  const { waits, repeats } = sweep.terms.backoff;
  const [, failures = 0] = retryStateOf(tables, sweep, unit) ?? [];
  const wait = waits[failures] ?? (repeats ? waits.at(-1) : undefined);
  const retryAt = wait === undefined ? null : tables.now + wait;
  setProgress(tables, sweep.key, unit, [sweep.key, failures + 1, retryAt, clip(cause, LONGEST_CAUSE)]);
}

function onRunSettled(tables: SweepTables, run: Run, out: StepOutput): void {
  if (!tables.runs.holds(run)) return;
  const sweep = tables.sweepsByKey.get(run.sweep) as Sweep;
  const { unit } = run;
  const { state } = canonical(run.object);
  if (state.kind === "failed") {
    observe(tables, state.failure);
    countFailure(tables, sweep, unit, state.failure.error.message);
  } else if (!isIncomplete(state)) {
    setProgress(tables, sweep.key, unit, "done");
    for (const other of tables.sweeps.values()) if (other.after.includes(sweep.id)) review(tables, other, unit);
  }
  removeRun(tables, run, out);
}

function forgottenIn(tables: SweepTables, { done, retryStates }: Progress): string[] {
  return [...done, ...retryStates.map(([key]) => key)].filter((key) => !tables.sweepsByKey.has(key));
}

/** Has the progress of deleted sweeps removed. */
export function purgeProgress(tables: SweepTables): void {
  function* purge(): Generator<void> {
    for (const id of [...tables.progress.values()].map((row) => row.id)) {
      const row = tables.progress.get(id);
      for (const key of row ? forgottenIn(tables, row) : NONE) setProgress(tables, key, id, null);
      yield;
    }
  }
  tables.cascades.add(TARGETS_JOB, purge());
}

export function* resumeSweeps(tables: SweepTables, out: StepOutput): Generator<void> {
  for (const run of tables.runs.values()) {
    const task = tables.tasks.get(run.id);
    if (task && awaitsNode(task)) (tables.sweepsByKey.get(run.sweep) as Sweep).offer = task;
    yield subscribe(tables, run, run.object, out);
  }
  if ([...tables.progress.values()].some((row) => forgottenIn(tables, row).length > 0)) purgeProgress(tables);
}
