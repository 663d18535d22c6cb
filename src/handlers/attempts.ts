// How an attempt ends, and what becomes of its task.
import { ERROR_NAMES, type ErrorRecord } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { AttemptFailure, MessageOf, Output } from "../protocol/messages.js";
import { subjectOf } from "../protocol/spec-traits.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { costOf, observeDuration } from "../scheduler/durations.js";
import { seal } from "../state/ledger.js";
import { NONE } from "../state/lists.js";
import { measure } from "../state/meters.js";
import { aliasOf, canonical, isSettled, namedBy, producerOf } from "../state/objects.js";
import type { Attempt, Node, ObjectRecord, ObjectState, Task, Tries } from "../state/records.js";
import { avoidNode } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { isStopping, isWaiting, leaveAllocation, removeAttempt, setTaskState } from "../state/tasks.js";
import { rejection, unknownObject } from "./callers.js";
import { cancelDescendants } from "./cancelling.js";
import { awaitInputs, failTask, removeIfSpent, retire, settle } from "./dependencies.js";
import { newFailure } from "./failures.js";
import type { TaskOutcome } from "./feature.js";
import { discardValue, dropHoldings, packedState, stateFor } from "./objects.js";
import { makeOutlive } from "./outliving.js";
import type { StepOutput } from "./step-output.js";

/** How far back a cycle is looked for among tasks, so that an alias into a large graph costs no more than this. */
const SEARCHED_INPUTS = 256;
/** How often a task that only waits is lost for free. Beyond that it may well be what kills its nodes. */
const FREE_OUTAGES = 10;

/** The attempt needs its allocation no more. If it was waiting, its node learns that nothing else is on the way. */
export function vacate(tables: Tables, attempt: Attempt, out: StepOutput): void {
  const { id, node, allocation, phase } = attempt;
  if (allocation && isWaiting(phase)) out.order(node, { type: "resumed", allocation: allocation.id, attempt: id });
  leaveAllocation(tables, attempt);
}

function* dropHoldingsOf(tables: Tables, attempt: Attempt, failed: boolean, out: StepOutput): Generator<void> {
  yield* dropHoldings(tables, attempt, failed, out);
  if (failed) tables.jobs.edit(attempt.task.spec.job).failedHolders.delete(attempt.id);
}

/** Takes an attempt off the books. False if its task was over already. */
export function endAttempt(tables: Tables, attempt: Attempt, failed: boolean, out: StepOutput): boolean {
  const { task } = attempt;
  vacate(tables, attempt, out);
  removeAttempt(tables, attempt);
  if (attempt.held || attempt.watches) {
    const { job } = task.spec;
    // A cancelled task has failed, even if its function went on to return.
    const hasFailed = failed || task.state.kind === "finished";
    if (hasFailed) tables.jobs.edit(job).failedHolders.add(attempt.id);
    tables.cascades.add(job.id, dropHoldingsOf(tables, attempt, hasFailed, out));
  }
  if (task.state.kind !== "finished") return true;
  task.state.stopping = null;
  removeIfSpent(tables, task);
  return false;
}

/** Whether `output` would wait for itself by standing for `target`: directly, or through lists and tasks' inputs. */
export function closesCycle(tables: Tables, output: ObjectRecord, target: ObjectRecord): boolean {
  // Only its own task names it.
  if (output.pins === 1) return target === output;
  const reached = new Set([canonical(target)]);
  let budget = SEARCHED_INPUTS;
  for (const object of reached) {
    if (isSettled(object)) continue;
    let needs = object.state.kind === "list" ? object.state.members : NONE;
    if (object.state.kind === "pending") {
      needs = producerOf(tables, object)?.inputs.slice(0, budget) ?? NONE;
      budget -= needs.length;
    }
    for (const need of needs) reached.add(canonical(need));
  }
  return reached.has(output);
}

function stateOfOutput(
  tables: Tables,
  { task, node }: Attempt,
  object: ObjectRecord,
  output: Output,
): ObjectState | string {
  if (output.kind === "packed") return packedState(tables, output);
  if (output.kind !== "alias") return stateFor(tables, output, node);
  const target = tables.objects.get(output.target);
  if (!target) return unknownObject(tables, output.target);
  if (!closesCycle(tables, object, target)) return aliasOf(target);
  return `Alias cycle: task ${show(task.spec.task.name)} returned a ref that leads back to its own result. Return a value.`;
}

export function discardOutputs(tables: Tables, node: Node, outputs: Output[], out: StepOutput): void {
  for (const output of outputs) if (output.kind === "blob") discardValue(tables, output, node, out);
}

export function onFinished(tables: Tables, attempt: Attempt, report: MessageOf<"finished">, out: StepOutput): void {
  const { task, node } = attempt;
  if (report.outputs.length === 0 && tables.hooks.takeSuspension(tables, attempt, out)) return;
  if (endAttempt(tables, attempt, false, out)) {
    measure(tables.meters.run, report.millis);
    tables.hooks.taskOutcome(tables, task, { type: "finished", attempt, millis: report.millis });
    observeDuration(task, costOf(report));
    task.outputs.forEach((object, index) => {
      const output = report.outputs[index];
      const state = output ? stateOfOutput(tables, attempt, object, output) : "The node reported too few results.";
      tables.objects.edit(object).attempt = task.tries.made + 1;
      if (typeof state !== "string") return settle(tables, object, state, out);
      settle(tables, object, { kind: "failed", failure: newFailure(tables, object.job, rejection(state)) }, out);
    });
    if (task.outlives)
      makeOutlive(
        tables,
        task.outputs.flatMap(({ state }) => namedBy(state)),
      );
    tables.editTotals().finished++;
    retire(tables, task, out);
  }
  discardOutputs(tables, node, report.outputs, out);
}

/** Ends a task that has no attempt of its own, with outputs that stand for `results`. */
export function finishAs(
  tables: Tables,
  task: Task,
  results: readonly ObjectRecord[],
  outcome: TaskOutcome,
  out: StepOutput,
): void {
  tables.hooks.taskOutcome(tables, task, outcome);
  task.outputs.forEach((output, index) => settle(tables, output, aliasOf(results[index] as ObjectRecord), out));
  if (task.outlives) makeOutlive(tables, results);
  tables.editTotals().finished++;
  out.weight += RECORD_WEIGHT * task.outputs.length;
  retire(tables, task, out);
}

/** The exponential step and up to half as much again. The jitter comes from the id, so a replay gives the same. */
function backoffFor({ id, tries, spec }: Task): Millis {
  const { initial, max } = spec.task.backoff;
  const seed = [...id].reduce((hash, char) => Math.imul(hash ^ char.charCodeAt(0), 16777619), tries.made) >>> 0;
  return Math.min(max, initial * 2 ** Math.min(tries.charged - 1, 60) * (1 + (seed % 1000) / 2000));
}

function count(tables: Tables, task: Task, change: Partial<Tries>): void {
  tables.tasks.edit(task).tries = { ...task.tries, made: task.tries.made + 1, ...change };
}

export function runAgain(tables: Tables, task: Task, out: StepOutput): void {
  setTaskState(tables, task, { kind: "waiting", missing: 0 });
  awaitInputs(tables, task, out);
}

function isRetried({ spec }: Task, { kind, names }: AttemptFailure): boolean {
  const { retryOn } = spec.task;
  if (kind !== "error") return kind === "crash";
  return Array.isArray(retryOn) ? retryOn.some((name) => names.includes(name)) : retryOn;
}

/** What an actor has done cannot be done again for free: its call is never repeated, and its life is a restart. */
function asCharged({ task, phase }: Attempt, failure: AttemptFailure): AttemptFailure {
  const isFree = failure.kind === "stopped" || failure.kind === "bumped";
  if (task.spec.task.method) return { ...failure, kind: "fatal" };
  return phase === "serving" && isFree
    ? { ...failure, kind: "crash", error: { ...failure.error, code: "CRASHED" } }
    : failure;
}

export function onFailed(tables: Tables, attempt: Attempt, reported: AttemptFailure, out: StepOutput): void {
  const { task } = attempt;
  const failure = asCharged(attempt, reported);
  const { kind, error, retryAfter } = failure;
  if (kind === "absent" && attempt.allocation && avoidNode(tables, attempt.allocation.taskSet.shape, attempt.node))
    return onReturned(tables, attempt, out);
  if (retryAfter !== undefined) tables.hooks.askedToWait(tables, attempt, retryAfter);
  const isFree =
    kind === "stopped" ||
    kind === "bumped" ||
    (retryAfter === undefined && !isStopping(attempt) && tables.hooks.isExcused(tables, attempt, failure));
  if (!endAttempt(tables, attempt, true, out)) return;
  if (!isFree) return retryOrFail(tables, task, failure, attempt, out);
  count(tables, task, { alone: task.tries.alone || kind === "bumped" });
  tables.hooks.taskOutcome(tables, task, { type: "retrying", attempt, error });
  runAgain(tables, task, out);
}

/** For a task whose own failure it is. `attempt` is the one that it ran in. */
export function retryOrFail(
  tables: Tables,
  task: Task,
  failure: AttemptFailure,
  attempt: Attempt,
  out: StepOutput,
): void {
  const { kind, error, retryAfter } = failure;
  if (retryAfter !== undefined && kind === "error" && !task.spec.task.life) {
    count(tables, task, {});
    tables.hooks.taskOutcome(tables, task, { type: "retrying", attempt, error });
    return setTaskState(tables, task, { kind: "delayed", until: tables.now + retryAfter });
  }
  count(tables, task, { charged: task.tries.charged + 1 });
  const again = isRetried(task, failure) && task.tries.charged <= task.spec.task.retries;
  // The next attempt will ask for its keyed descendants, and they may need their siblings. A stream's items may name them.
  if (error.code === "TIMEOUT" && !(again && (task.usesKeys || task.spec.task.window)))
    cancelDescendants(tables, task, false, out);
  if (again) {
    tables.hooks.taskOutcome(tables, task, { type: "retrying", attempt, error });
    return setTaskState(tables, task, { kind: "delayed", until: tables.now + backoffFor(task) });
  }
  const { made } = task.tries;
  const message =
    kind === "crash" && !task.spec.task.life
      ? `After ${made} ${made === 1 ? "attempt" : "attempts"}: ${error.message}`
      : error.message;
  failTask(tables, task, newFailure(tables, task.spec.job.id, { ...error, message }), out, attempt);
}

/** Its node has given it back unstarted. */
export function onReturned(tables: Tables, attempt: Attempt, out: StepOutput): void {
  if (attempt.allocation) seal(attempt.allocation);
  if (endAttempt(tables, attempt, false, out)) runAgain(tables, attempt.task, out);
}

/** It was sent early, and has run on results that do not count. That costs no retry, but its own results do not count either. */
export function onOutdated(tables: Tables, attempt: Attempt, out: StepOutput): void {
  if (!isStopping(attempt)) count(tables, attempt.task, {});
  onReturned(tables, attempt, out);
}

/** What to note of a loss that is not the task's own doing, and so costs it no retry. */
function excuseForLoss({ phase, task }: Attempt): Partial<Tries> | undefined {
  const { forgiven, outages = 0 } = task.tries;
  // It may only have been queued there. From now on it is sent alone, so the next loss is its own.
  if (phase === "sent") return forgiven ? undefined : { forgiven: true };
  return isWaiting(phase) && outages < FREE_OUTAGES ? { outages: outages + 1 } : undefined;
}

/** Its node is dead, or does not have it. */
export function onLost(tables: Tables, attempt: Attempt, why: string, out: StepOutput): void {
  const { task } = attempt;
  const { name, method } = task.spec.task;
  const message = method
    ? `The actor died, and its call ${show(name)} may or may not have run: ${why}.`
    : `${subjectOf(task.spec.task)} was lost: ${why}.`;
  const error: ErrorRecord = { code: method ? "ACTOR_DIED" : "CRASHED", message };
  const excuse = method ? undefined : excuseForLoss(attempt);
  if (!excuse) return onFailed(tables, attempt, { kind: "crash", error, names: [ERROR_NAMES[error.code]] }, out);
  if (!endAttempt(tables, attempt, true, out)) return;
  count(tables, task, excuse);
  tables.hooks.taskOutcome(tables, task, { type: "retrying", attempt, error });
  runAgain(tables, task, out);
}
