// What becomes of a batch's calls. If it fails as a whole, it is halved until the call that is to blame runs alone.
import { closesCycle, finishAs, retryOrFail } from "../../handlers/attempts.js";
import { rejection, unknownObject, type Caller } from "../../handlers/callers.js";
import { cancelOne } from "../../handlers/cancelling.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { BatchResult, MessageOf } from "../../protocol/messages.js";
import type { Attempt, ObjectRecord, Task } from "../../state/records.js";
import { isHeldBack } from "../../state/tasks.js";
import { noteSecret } from "../runs/privacy.js";
import { recordOf } from "../runs/state.js";
import { enqueue } from "./gathering.js";
import type { BatchTables } from "./state.js";

/** Its calls that have no result go back, and do not wait again. */
export function dissolve(tables: BatchTables, attempt: Attempt): void {
  const batch = tables.batches.get(attempt.id);
  if (!batch) return;
  tables.batches.delete(batch);
  tables.batchCancels.push(...batch.cancels);
  for (const task of batch.calls) if (tables.batchOf.delete(task) && isHeldBack(task)) enqueue(tables, task, -Infinity);
}

/** A `serial` call must keep its turn for as long as its batch works on it. */
export function deferCancel(tables: BatchTables, task: Task, { why }: { why: string }): boolean {
  const batch = task.terms?.serial ? tables.batchOf.get(task) : undefined;
  if (batch && !batch.cancels.some(([id]) => id === task.id))
    tables.batches.edit(batch).cancels = [...batch.cancels, [task.id, why]];
  return batch !== undefined;
}

export function cancelDeferred(tables: BatchTables, out: StepOutput): void {
  for (const [id, why] of tables.batchCancels.splice(0)) {
    const task = tables.tasks.get(id);
    if (task) cancelOne(tables, task, why, false, out);
  }
}

export function halve(tables: BatchTables, { id, task }: Attempt): boolean {
  const calls = tables.batches.get(id)?.calls;
  if (!calls) return false;
  for (const each of [task, ...calls]) tables.largestBatch.set(each, Math.ceil((calls.length + 1) / 2));
  return true;
}

function endCall(tables: BatchTables, task: Task, result: BatchResult, attempt: Attempt, out: StepOutput): void {
  if ("failure" in result) {
    const { retryAfter } = result.failure;
    if (retryAfter !== undefined) tables.hooks.askedToWait(tables, attempt, retryAfter);
    return retryOrFail(tables, task, result.failure, attempt, out);
  }
  const value = tables.objects.get(result.value);
  if (value && !closesCycle(tables, task.outputs[0] as ObjectRecord, value)) {
    const millis = tables.now - (attempt.sent?.at ?? tables.now);
    return finishAs(tables, task, [value], { type: "finished", attempt, millis }, out);
  }
  const problem = value ? "Its result is a ref that leads back to itself." : unknownObject(tables, result.value);
  retryOrFail(tables, task, { kind: "fatal", error: rejection(problem), names: [] }, attempt, out);
}

export function onBatched(
  tables: BatchTables,
  { holder }: Caller,
  { results }: MessageOf<"batched">,
  out: StepOutput,
): void {
  if (holder.kind !== "attempt") return;
  const hasSecret = recordOf(tables, holder.task)?.hasSecret;
  for (const result of results) {
    const task = tables.tasks.get(result.task);
    if (!task || tables.batchOf.get(task)?.id !== holder.id || !isHeldBack(task)) continue;
    tables.batchOf.delete(task);
    if (hasSecret) noteSecret(tables, task);
    endCall(tables, task, result, holder, out);
  }
  dissolve(tables, holder);
}
