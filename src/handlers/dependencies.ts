// Objects settle, and that moves on whoever waits for them: tasks, lists and watches.
import { nodesNear } from "../scheduler/locality.js";
import { noteRelease } from "../state/handles.js";
import { NONE } from "../state/lists.js";
import { canonical, isSettled } from "../state/objects.js";
import type { Attempt, Failure, ObjectRecord, ObjectState, Subscriber, Task, Waiter } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { accountUnfinished, isSpent, makeReady, noteMaker, removeTask, setTaskState } from "../state/tasks.js";
import { excuse } from "./failures.js";
import { freeIfUnheld, replaceState } from "./freeing.js";
import type { StepOutput } from "./step-output.js";
import { skipAlias } from "./tail-calls.js";
import { answerWatch, isLive } from "./watches.js";

/** Puts a waiter on a canonical object's list. False if it was there already. */
export function enlist(tables: Tables, waiter: Waiter, end: ObjectRecord, out: StepOutput): boolean {
  if (end.waiters?.has(waiter)) return false;
  // A settled object that has a list is being worked through already.
  if (!end.waiters && isSettled(end)) tables.cascades.add(end.job, wake(tables, end, out));
  (end.waiters ??= new Set()).add(waiter);
  return true;
}

/** Gives how many objects the waiter now waits for. A failed one counts, and fails it as a cascade. */
function enlistFor(tables: Tables, waiter: Waiter, needs: readonly ObjectRecord[], out: StepOutput): number {
  let missing = 0;
  for (const need of needs) {
    const end = canonical(need);
    if ((!isSettled(end) || end.state.kind === "failed") && enlist(tables, waiter, end, out)) missing++;
  }
  return missing;
}

/** Starts a task, again after a lost attempt too. Its state must be `waiting`. */
export function awaitInputs(tables: Tables, task: Task, out: StepOutput): void {
  if (task.state.kind !== "waiting") return;
  task.state.missing = enlistFor(tables, task, task.inputs, out);
  if (task.state.missing === 0) return makeReady(tables, task, nodesNear(tables, task));
  const awaited = task.inputs.find(({ state }) => state.kind === "pending");
  const { state } = (awaited?.creator && tables.tasks.get(awaited.creator)) || {};
  if (state?.kind === "assigned") noteMaker(tables, state.attempt);
}

export function awaitMembers(tables: Tables, list: ObjectRecord, out: StepOutput): void {
  if (list.state.kind !== "list") return;
  list.state.missing = enlistFor(tables, list, list.state.members, out);
  if (list.state.missing === 0) announce(tables, list, out);
}

/** Has the row's `onSettled` called once the object is settled, in this step if it is already. */
export function subscribe(tables: Tables, row: Subscriber, object: ObjectRecord, out: StepOutput): void {
  const end = canonical(object);
  if (isSettled(end)) tables.settled.add(row);
  else enlist(tables, row, end, out);
}

export function tellSubscribers(tables: Tables, out: StepOutput, spend: () => boolean): void {
  for (const row of tables.settled) {
    if (!spend()) return;
    tables.settled.delete(row);
    row.onSettled(tables, row, out);
  }
}

function announce(tables: Tables, object: ObjectRecord, out: StepOutput): void {
  if (object.waiters) tables.cascades.add(object.job, wake(tables, object, out));
}

/** Gives an unsettled object its value, its error or the object that it stands for. */
export function settle(tables: Tables, object: ObjectRecord, state: ObjectState, out: StepOutput): void {
  replaceState(tables, object, state, out);
  if (object.excused) excuse(tables, object);
  announce(tables, object, out);
}

function* wake(tables: Tables, object: ObjectRecord, out: StepOutput): Generator<void> {
  for (const waiter of object.waiters ?? NONE) {
    // Nobody waits for a freed object. It looks unsettled, so a waiter that has gone would be put back for ever.
    if (!tables.objects.holds(object)) break;
    object.waiters?.delete(waiter);
    yield notify(tables, waiter, object, out);
  }
  object.waiters = null;
  if (object.referrer) skipAlias(tables, object);
}

function notify(tables: Tables, waiter: Waiter, object: ObjectRecord, out: StepOutput): void {
  if (waiter.kind === "watch") {
    if (!isLive(tables, waiter)) return;
    const end = canonical(object);
    return isSettled(end) ? answerWatch(tables, waiter, out) : void enlist(tables, waiter, end, out);
  }
  if (waiter.kind === "subscriber") {
    return subscribe(tables, waiter, object, out);
  }
  const { state } = waiter;
  if (state.kind !== "waiting" && !(state.kind === "list" && state.missing > 0)) return;
  const end = canonical(object);
  if (end.state.kind === "failed") {
    const { failure } = end.state;
    const needs = state.kind === "list" ? state.members : (waiter as Task).inputs;
    for (const need of needs) if (!failedWith(need, failure)) excuse(tables, need);
    if (waiter.kind === "task") failTask(tables, waiter, failure, out);
    else settle(tables, waiter, { kind: "failed", failure }, out);
    return;
  }
  // An alias hands its waiters on to the object that it stands for.
  if (!isSettled(end) && enlist(tables, waiter, end, out)) return;
  if (--state.missing > 0) return;
  if (waiter.kind === "task") makeReady(tables, waiter, nodesNear(tables, waiter));
  else announce(tables, waiter, out);
}

function failedWith(object: ObjectRecord, failure: Failure): boolean {
  const { state } = canonical(object);
  return state.kind === "failed" && state.failure === failure;
}

/** `attempt` is the one that failed, or that is cancelled. */
export function failTask(tables: Tables, task: Task, failure: Failure, out: StepOutput, attempt?: Attempt): void {
  if (tables.hooks.takeFailure(tables, task, failure, out)) return;
  const { error } = failure;
  const type = error.code === "CANCELLED" ? "cancelled" : "failed";
  tables.hooks.taskOutcome(tables, task, { type, attempt, error });
  for (const output of task.outputs) {
    tables.objects.edit(output).attempt = task.tries.made;
    settle(tables, output, { kind: "failed", failure }, out);
  }
  tables.editTotals()[type]++;
  retire(tables, task, out);
}

/** Ends a task whose outputs are settled. An attempt that is still in the tables is then one that has to stop. */
export function retire(tables: Tables, task: Task, out: StepOutput): void {
  const { state, inputs, refs, outputs } = task;
  if (state.kind === "waiting") for (const input of inputs) canonical(input).waiters?.delete(task);
  const stopping = state.kind === "assigned" && tables.attempts.holds(state.attempt) ? state.attempt : null;
  setTaskState(tables, task, { kind: "finished", stopping });
  accountUnfinished(task, -1);
  const row = tables.tasks.edit(task);
  row.args = null;
  row.inputs = row.refs = row.outputs = NONE;
  for (const objects of [outputs, inputs, refs]) for (const object of objects) freeIfUnheld(tables, object, out);
  const { callee, group } = task.spec;
  if (callee?.tasks.size === 0) noteRelease(tables, callee.handle);
  if (group?.tasks.size === 0) noteRelease(tables, group.handle);
  removeIfSpent(tables, task);
}

export function removeIfSpent(tables: Tables, task: Task): void {
  if (!isSpent(task) || !tables.tasks.holds(task)) return;
  removeTask(tables, task);
  if (task.parent && isSpent(task.parent)) tables.cascades.add(task.spec.job.id, removeSpent(tables, task.parent));
}

export function* removeSpent(tables: Tables, task: Task): Generator<void> {
  yield removeIfSpent(tables, task);
}
