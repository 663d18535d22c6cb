// One call of each batch goes before the scheduler, and is charged for all: to its node, its tenant and its targets.
import type { Describer } from "../../handlers/content.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Assignment, BatchedCall } from "../../protocol/frames.js";
import type { Millis } from "../../protocol/ids.js";
import type { Batching } from "../../protocol/options.js";
import { MIB } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { nodesNear } from "../../scheduler/locality.js";
import { idsOf, NONE } from "../../state/lists.js";
import type { Attempt, Spec, Task } from "../../state/records.js";
import { hold, isHeldBack, makeReady } from "../../state/tasks.js";
import { indexBatch, queueFor, type BatchQueue, type BatchTables, type Waiting } from "./state.js";

/** The arguments of one batch travel in one order. */
const MOST_BYTES = 4 * MIB;

export function enqueue(tables: BatchTables, task: Task, at: Millis): void {
  queueFor(tables, task.spec).calls.push({ task, at });
}

/** A sweep makes its runs one by one, as each target has room. */
export function holdForBatch(tables: BatchTables, task: Task): boolean {
  const { batch, targeting } = task.spec.task;
  if (!batch || targeting?.sweep || tables.batchQueues.get(task.spec)?.first === task) return false;
  // A retry has waited before.
  if (!tables.batchOf.has(task)) enqueue(tables, task, task.tries.made > 0 ? -Infinity : tables.now);
  return hold(task);
}

function oldestOf({ calls }: BatchQueue): Waiting | undefined {
  for (let next = calls.peek(); next && !isHeldBack(next.task); next = calls.peek()) calls.pop();
  return calls.peek();
}

function startOf(tables: BatchTables, spec: Spec, queue: BatchQueue): Millis {
  const { size, wait } = spec.task.batch as Batching;
  if (queue.first) return Infinity;
  const oldest = oldestOf(queue);
  if (!oldest) return tables.now;
  return Math.max(queue.notBefore, queue.calls.length >= size ? tables.now : oldest.at + wait);
}

export function batchesDueAt(tables: BatchTables): Millis {
  let due = Infinity;
  for (const [spec, queue] of tables.batchQueues) due = Math.min(due, startOf(tables, spec, queue));
  return due;
}

export function startBatches(tables: BatchTables, _: StepOutput, spend: () => boolean): void {
  for (const [spec, queue] of tables.batchQueues) {
    if (startOf(tables, spec, queue) > tables.now || !spend()) continue;
    queue.first = queue.calls.pop()?.task ?? null;
    if (queue.first) makeReady(tables, queue.first, nodesNear(tables, queue.first));
    else tables.batchQueues.delete(spec);
  }
}

function takeCalls(tables: BatchTables, first: Task, queue: BatchQueue): Task[] {
  const mostFor = (task: Task): number => tables.largestBatch.get(task) ?? (task.spec.task.batch as Batching).size;
  const calls: Task[] = [];
  let [most, room] = [mostFor(first), MOST_BYTES];
  for (let next = oldestOf(queue); next; next = oldestOf(queue)) {
    most = Math.min(most, mostFor(next.task));
    room -= next.task.args?.length ?? 0;
    if (calls.length + 1 >= most || room < 0) break;
    calls.push(next.task);
    queue.calls.pop();
  }
  return calls;
}

/** Its node fetches only the first call's inputs ahead. */
function describeCall({ id, args, inputs, refs }: Task): BatchedCall {
  return { task: id, args, inputs: inputs.map(({ id }) => ({ kind: "deferred", id })), refs: idsOf(refs) };
}

export function fillBatch(tables: BatchTables, attempt: Attempt, assignment: Assignment, describer: Describer): void {
  const { task } = attempt;
  const queue = task.spec.task.batch && tables.batchQueues.get(task.spec);
  if (queue?.first !== task) return;
  queue.first = null;
  const calls = takeCalls(tables, task, queue);
  if (calls.length === 0) return;
  indexBatch(tables, tables.batches.add({ id: attempt.id, calls, cancels: NONE }));
  assignment.batch = calls.map(describeCall);
  describer.weight += calls.reduce((sum, { args }) => sum + RECORD_WEIGHT + (args?.length ?? 0), 0);
  if (calls.some(({ terms }) => terms?.serial)) assignment.charged = { targets: [], isPaced: false, isLimited: true };
}
