import type { MessageOf } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { resultBehindKey } from "../state/keys.js";
import { NONE } from "../state/lists.js";
import { producerOf } from "../state/objects.js";
import type { Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { failTask } from "./dependencies.js";
import { excuse, newFailure } from "./failures.js";
import type { StepOutput } from "./step-output.js";

/** Fails the task's outputs at once. Its attempt stays charged until its node says that it has stopped. */
export function cancelOne(tables: Tables, task: Task, why: string, force: boolean, out: StepOutput): void {
  const { state, spec } = task;
  if (tables.hooks.takeCancel(tables, task, { why, force }, out)) return;
  const attempt = state.kind === "assigned" ? state.attempt : state.kind === "finished" && force && state.stopping;
  if (attempt) out.order(attempt.node, { type: "stop", attempt: attempt.id, force });
  if (state.kind === "finished") return;
  const message = `${spec.task.isWorkflow ? "Workflow" : "Task"} ${show(spec.task.name)} was cancelled${why}.`;
  failTask(tables, task, newFailure(tables, spec.job.id, { code: "CANCELLED", message }), out, attempt || undefined);
}

/** Cancels the children that the task has now, and theirs, other than those that outlive it. */
export function cancelDescendants(tables: Tables, task: Task, force: boolean, out: StepOutput): void {
  if (!task.children?.size) return;
  tables.tasks.edit(task).cancelling = { below: tables.nextSerial, force };
  tables.cascades.add(task.spec.job.id, cancelChildren(tables, task, out));
}

export function cancelTree(tables: Tables, task: Task, why: string, force: boolean, out: StepOutput): void {
  cancelDescendants(tables, task, force, out);
  cancelOne(tables, task, why, force, out);
}

export function* cancelChildren(tables: Tables, task: Task, out: StepOutput): Generator<void> {
  const { below = 0, force = false } = task.cancelling ?? {};
  for (const child of task.children ?? NONE) {
    if (child.serial >= below || child.outlives) continue;
    yield cancelTree(tables, child, ` with its parent ${show(task.spec.task.name)}`, force, out);
  }
}

export function cancelWithJob(tables: Tables, task: Task, out: StepOutput): void {
  cancelOne(tables, task, " because its job ended", false, out);
}

/**
 * Notes on a task and its ancestors that it makes a keyed call. If a cancellation is on its way down to it, it is
 * cancelled now instead and this gives false, since that would leave the key cancelled for the next attempt.
 */
export function claimKeys(tables: Tables, task: Task, out: StepOutput): boolean {
  const line: Task[] = [];
  for (let each: Task | null = task; each && !each.usesKeys; each = each.parent) line.push(each);
  if (line.some(({ serial, parent, outlives }) => !outlives && serial < (parent?.cancelling?.below ?? 0))) {
    cancelOne(tables, task, ` with its parent ${show(task.parent?.spec.task.name)}`, false, out);
    return false;
  }
  for (const each of line) tables.tasks.edit(each).usesKeys = true;
  return true;
}

export function onCancel(tables: Tables, { ids, force }: MessageOf<"cancel">, out: StepOutput): void {
  const objects = new Set(ids.flatMap((id) => tables.objects.get(id) ?? []));
  for (const object of objects) {
    objects.add(resultBehindKey(object));
    if (object.state.kind === "list") for (const member of object.state.members) objects.add(member);
  }
  for (const object of objects) {
    // Whoever cancels has no more interest in a failure.
    excuse(tables, object);
    const task = producerOf(tables, object);
    // A stream's reader always ends with a cancel, which must spare what a finished generator has started.
    if (!task || (task.spec.task.window && task.state.kind === "finished")) continue;
    cancelTree(tables, task, "", force, out);
  }
}
