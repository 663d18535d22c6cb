// The life of a task and of its attempts in the tables.
import type { AttemptId, Millis } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { hasRowsUnder, retainKeys } from "./keys.js";
import { accountOf, deallocate, lendIfWaiting } from "./ledger.js";
import type { Allocation, Attempt, Node, ObjectRecord, Ready, Task, TaskState } from "./records.js";
import { needsOf, reindexRoom, shapeFor } from "./shapes.js";
import { inMemory, type Editable } from "./table.js";
import type { Tables } from "./tables.js";
import { dequeue, enqueue, taskSetFor } from "./task-sets.js";

type Kind = TaskState["kind"];

const TRANSITIONS: Record<Kind, readonly Kind[]> = {
  waiting: ["parked", "ready", "queued", "assigned", "delayed", "finished"],
  parked: ["ready", "queued", "finished"],
  ready: ["waiting", "parked", "assigned", "finished"],
  queued: ["parked", "assigned", "finished"],
  assigned: ["waiting", "delayed", "finished"],
  delayed: ["waiting", "finished"],
  finished: [],
};

export function setTaskState(tables: Tables, task: Task, state: TaskState): void {
  const previous = task.state;
  if (!TRANSITIONS[previous.kind].includes(state.kind)) {
    throw new Error(`Task ${task.id} cannot go from ${previous.kind} to ${state.kind}.`);
  }
  // The other states follow from the rows of the task's inputs and attempts.
  const isStored = state.kind === "delayed" || state.kind === "finished" || previous.kind === "delayed";
  (isStored ? tables.tasks.edit(task) : inMemory(task)).state = state;
  tables.taskCounts[previous.kind]--;
  tables.taskCounts[state.kind]++;
  if (previous.kind === "ready") dequeue(tables, previous);

  if (state.kind === "delayed") tables.timers.push({ at: state.until, task, state });
  tables.hooks.taskMoved(tables, task, previous);
}

/** It has its inputs. `near` are the nodes that should prefer it. */
export function makeReady(tables: Tables, task: Task, near: Iterable<Node>): void {
  const { job } = task.spec;
  // A waiting job must take nothing that a running one could wait for, such as a cache entry or an actor's turn.
  if (!job.isAdmitted && tables.waitingJobs.has(job)) {
    hold(task);
    job.heldTasks.push(task);
  } else if (!tables.hooks.takeReady(tables, task)) offerTask(tables, task, near);
}

/** For a feature that takes a task in `takeReady`, and later calls `makeReady` again. A load forgets it. */
export function hold({ state }: Task): true {
  if (state.kind === "waiting") state.isHeld = true;
  return true;
}

export function isHeldBack({ state, spec }: Task): boolean {
  return state.kind === "waiting" && state.isHeld === true && spec.job.phase !== "ending";
}

/** A large result that no other task is to read. */
function isLastRead({ state, creator, pins }: ObjectRecord): boolean {
  return (state.kind === "blob" || state.kind === "packed") && creator !== null && pins === 1;
}

/** Puts it before the scheduler. */
export function offerTask(tables: Tables, task: Task, near: Iterable<Node>): void {
  const { spec } = task;
  tables.offered++;
  const shape = task.tries.alone
    ? shapeFor(tables, needsOf(spec.task, true))
    : shapeFor(tables, spec.needs, spec.shapeKey);
  const taskSet = taskSetFor(spec.job, shape);
  const naive = tables.policy.algorithm === "naive";
  // Deeper calls and consumers of finished work go first, which bounds waiting parents and live objects.
  const rank = naive ? 0 : 3 * task.depth + Math.min(1, task.inputs.length) + Number(task.inputs.some(isLastRead));
  const entry: Ready = { kind: "ready", task, taskSet, since: tables.now, rank, linger: null };
  setTaskState(tables, task, entry);
  enqueue(tables, entry, near);
}

/** Enters a new or a loaded task in the indexes. */
export function indexTask(tables: Tables, task: Task): void {
  const { job } = task.spec;
  task.spec.tasks++;
  if (task.rerun) retainKeys(tables, task.rerun[0], 1);
  job.tasks.add(task);
  job.storedBytes += RECORD_WEIGHT;
  tables.taskCounts[task.state.kind]++;
  if (task.state.kind !== "finished") accountUnfinished(task, 1);
}

/** Enters (1) or withdraws (-1) what only an unfinished task has: its arguments and its pins. */
export function accountUnfinished(task: Task, sign: 1 | -1): void {
  const { job, callee, group } = task.spec;
  // Never -0, which would make V8 change the layout of every job and compile the core again.
  const bytes = sign * (task.args?.length ?? 0) || 0;
  job.unfinished += sign;

  callee?.tasks[sign === 1 ? "add" : "delete"](task);
  group?.tasks[sign === 1 ? "add" : "delete"](task);
  job.argumentBytes += bytes;
  job.storedBytes += bytes;
  for (const object of task.inputs) object.pins += sign;
  for (const object of task.refs) object.pins += sign;
  for (const object of task.outputs) {
    object.pins += sign;
    object.madeBy = task.spec.task.name;
  }
}

export function adopt(parent: Task, child: Editable<Task>): void {
  child.parent = parent;
  (parent.children ??= new Set()).add(child);
}

/** A finished task's row is of no more use once nothing runs in it or below it. */
export function isSpent({ state, children }: Task): boolean {
  return state.kind === "finished" && !state.stopping && !children?.size;
}

export function removeTask(tables: Tables, task: Task): void {
  const { spec } = task;
  tables.tasks.delete(task);
  tables.taskCounts.finished--;
  task.parent?.children?.delete(task);
  spec.job.tasks.delete(task);
  spec.job.storedBytes -= RECORD_WEIGHT;
  if (hasRowsUnder(tables, task.id)) tables.spentRoots.push(task.id);
  if (task.rerun) retainKeys(tables, task.rerun[0], -1);
  if (--spec.tasks > 0) return;
  if (spec.job.owner !== "driver") tables.dirtyJobs.add(spec.job);
  tables.specs.delete(spec);
  spec.job.specs.delete(spec.key);
}

export function newAttempt(id: AttemptId, task: Task, node: Node, frame: number, expected: Millis): Editable<Attempt> {
  const attempt: Attempt = {
    kind: "attempt",
    id,
    task,
    node,
    frame,
    allocation: null,
    phase: "sent",
    host: null,
    progress: null,
    isEarly: false,
    charge: null,
    list: null,
    expected,
    sent: null,
    slot: 0,
    held: null,
    watches: null,
  };
  node.attempts.add(attempt);
  task.spec.job.attempts.add(attempt);
  return attempt;
}

export function isWaiting(phase: Attempt["phase"]): boolean {
  return phase === "blocked" || phase === "resuming";
}

export function joinAllocation(attempt: Editable<Attempt>, allocation: Allocation): void {
  attempt.allocation = allocation;
  attempt.slot = allocation.serial;
  allocation.attempts++;
  if (isWaiting(attempt.phase)) allocation.waiting++;
  if (allocation.taskSet.shape.concurrency === 1) allocation.load += attempt.expected;
  if (allocation.load < Infinity) allocation.taskSet.open.add(allocation);
}

/** A task waits for its result, and may be sent right behind it. */
export function noteMaker(tables: Tables, attempt: Attempt): void {
  const { allocation } = attempt;
  if (!allocation || allocation.load === Infinity || allocation.taskSet.shape.concurrency > 1) return;
  allocation.makers.add(attempt);
  tables.chains.add(allocation);
}

export function setAttemptPhase(tables: Tables, attempt: Attempt, phase: Attempt["phase"]): void {
  const { allocation, phase: previous } = attempt;
  tables.attempts.edit(attempt).phase = phase;
  if (!allocation) return;
  allocation.waiting += Number(isWaiting(phase)) - Number(isWaiting(previous));
  if (phase === "resuming" || previous === "resuming") indexResuming(tables, attempt, allocation);
}

export function indexResuming(tables: Tables, attempt: Attempt, allocation: Allocation): void {
  tables.resuming[attempt.phase === "resuming" ? "add" : "delete"](attempt);
  setInLine(tables, attempt, allocation, attempt.phase === "resuming");
}

/** While an attempt is in line for its CPU, its node takes no new work. */
export function setInLine(tables: Tables, attempt: Attempt, allocation: Allocation, isInLine: boolean): void {
  const account = accountOf(allocation);
  if (account.resuming.has(attempt) === isInLine) return;
  account.resuming[isInLine ? "add" : "delete"](attempt);
  tables.contested[account.resuming.size > 0 ? "add" : "delete"](account);
  reindexRoom(tables, attempt.node);
}

/** The allocation ends with its last attempt. */
export function leaveAllocation(tables: Tables, attempt: Attempt): void {
  const { allocation } = attempt;
  if (!allocation) return;
  if (attempt.phase !== "started") setAttemptPhase(tables, attempt, "started");
  tables.attempts.edit(attempt).allocation = null;
  allocation.makers.delete(attempt);
  if (allocation.makers.size > 0) tables.chains.add(allocation);
  if (--allocation.attempts === 0) return deallocate(tables, allocation);
  if (allocation.load === Infinity) return;
  if (allocation.taskSet.shape.concurrency > 1) lendIfWaiting(tables, allocation);
  else allocation.load -= attempt.expected;
  allocation.taskSet.open.add(allocation);
}

export function removeAttempt(tables: Tables, attempt: Attempt): void {
  leaveAllocation(tables, attempt);
  tables.hooks.accountAttempt(tables, attempt, -1);
  tables.attempts.delete(attempt);
  attempt.node.attempts.delete(attempt);
  attempt.task.spec.job.attempts.delete(attempt);
}

/** An attempt whose task is over only counts in the books, until its node says that it has stopped. */
export function isStopping({ task }: Attempt): boolean {
  return task.state.kind === "finished";
}
