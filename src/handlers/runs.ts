// A sweep's runs: each is a task of its standing job, and its result is the sweep's progress on one target.
import type { TaskSpec } from "../protocol/messages.js";
import { NOT_SMALL, readSmall } from "../protocol/small-values.js";
import { INCOMPLETE } from "../protocol/sweeps.js";
import { clip } from "../protocol/thrown.js";
import { nextUnit, sweepsInTurn } from "../scheduler/sweeps.js";
import { accountPinning } from "../state/durable.js";
import { isOffered } from "../state/gates.js";
import { NONE } from "../state/lists.js";
import { canonical, isSettled } from "../state/objects.js";
import { EMPTY } from "../state/records.js";
import type { ObjectRecord, ObjectState, Task } from "../state/records.js";
import { policyOf, review, setbackOf, setProgress } from "../state/sweeps.js";
import type { Run, Sweep } from "../state/sweeps.js";
import type { Tables } from "../state/tables.js";
import { enlist, retire, settle } from "./dependencies.js";
import { observe } from "./failures.js";
import type { Outbox } from "./outbox.js";
import { startTask, unpin } from "./standing.js";

const LONGEST_CAUSE = 300;

/** The sweep's backoff takes the place of the task's retries. */
function specOfRun(tables: Tables, { key, spec, terms }: Sweep): TaskSpec {
  const targeting = { names: [], uses: NONE, killOrphansAfter: null, ...spec.targeting, sweep: key };
  const priority = policyOf(tables) === "ranked-priority" ? terms.priority : spec.priority;
  return { ...spec, retries: 0, priority, targeting };
}

export function awaitRun(tables: Tables, run: Run, out: Outbox): void {
  if (isSettled(canonical(run.object))) tables.fleet.settledRuns.add(run);
  else enlist(tables, run, canonical(run.object), out);
}

function startRun(tables: Tables, sweep: Sweep, unit: string, out: Outbox): void {
  const { job, key, args, inputs, refs } = sweep;
  const parts = { args, inputs, refs, until: null };
  const [object] = startTask(tables, job, specOfRun(tables, sweep), parts, out) as [ObjectRecord];
  const run = tables.runs.add({ kind: "run", id: object.id, job, sweep: key, unit, object });
  accountPinning(tables, run, 1);
  awaitRun(tables, run, out);
  sweep.runs.set(unit, run);
  sweep.offer = tables.tasks.get(run.id) as Task;
  review(tables, sweep, unit);
  tables.fleet.released++;
}

/** Keeps one run ready for each kind of room that sweeps need. The next is chosen when that one has a node. */
export function offerRuns(tables: Tables, spend: () => boolean, out: Outbox): void {
  const served = new Set<string>();
  for (const { offer, lane } of tables.sweeps.values()) if (isOffered(offer)) served.add(lane);
  for (const sweep of sweepsInTurn(tables)) {
    // While one run waits for the sweep's arguments, any other would too.
    if (served.has(sweep.lane) || sweep.offer?.state.kind === "waiting") continue;
    const unit = nextUnit(tables, sweep, spend);
    if (unit === undefined) continue;
    startRun(tables, sweep, unit, out);
    if (isOffered(sweep.offer)) served.add(sweep.lane);
  }
  tables.fleet.mayOffer = !spend();
}

/** Its task, if it has not ended, goes on by itself. */
export function removeRun(tables: Tables, run: Run, out: Outbox): void {
  const sweep = tables.fleet.sweeps.get(run.sweep);
  const end = canonical(run.object);
  end.waiters?.delete(run);
  tables.runs.delete(run);
  unpin(tables, run, out);
  sweep?.runs.delete(run.unit);
  if (sweep) review(tables, sweep, run.unit);
}

/** Takes back a run that has no node, as if it had never been made. */
export function withdraw(tables: Tables, task: Task, out: Outbox): void {
  const run = tables.runs.get(task.id);
  if (run) removeRun(tables, run, out);
  for (const output of task.outputs) settle(tables, output, EMPTY, out);
  retire(tables, task, out);
}

/** Whether a run's task has yet to get a node. */
export function isAhead(task: Task): boolean {
  return isOffered(task) || task.state.kind === "waiting";
}

export function withdrawOffers(tables: Tables, sweep: Sweep, out: Outbox): void {
  for (const { id } of [...sweep.runs.values()]) {
    const task = tables.tasks.get(id);
    if (task && isAhead(task)) withdraw(tables, task, out);
  }
}

function isIncomplete(state: ObjectState): boolean {
  return (state.kind === "inline" ? readSmall(state.bytes) : NOT_SMALL) === INCOMPLETE;
}

function countFailure(tables: Tables, sweep: Sweep, unit: string, cause: string): void {
  const { waits, repeats } = sweep.terms.backoff;
  const [, failures = 0] = setbackOf(tables, sweep, unit) ?? [];
  const wait = waits[failures] ?? (repeats ? waits.at(-1) : undefined);
  const retryAt = wait === undefined ? null : tables.now + wait;
  setProgress(tables, sweep.key, unit, [sweep.key, failures + 1, retryAt, clip(cause, LONGEST_CAUSE)]);
}

export function onRunSettled(tables: Tables, run: Run, out: Outbox): void {
  if (!tables.runs.holds(run)) return;
  const sweep = tables.fleet.sweeps.get(run.sweep) as Sweep;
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
