// A debounced call is `delayed`. When a later one comes, its outputs come to stand for that one's.
import { closesCycle, finishAs } from "../../handlers/attempts.js";
import { makeOutlive } from "../../handlers/outliving.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskParts } from "../../handlers/submit.js";
import type { ObjectRecord, Task, TaskState } from "../../state/records.js";
import type { DebounceTables } from "./state.js";

/** Within one job, since the end of another would cancel the call that this one waits for. */
function idOf({ spec, terms }: Task): string {
  return JSON.stringify([spec.job.id, spec.task.name, spec.task.returns, terms?.debounce?.key]);
}

/** Gives the call that it replaces. */
export function takePlace({ debouncing, replaced }: DebounceTables, task: Task): Task | undefined {
  const id = idOf(task);
  const earlier = debouncing.get(id);
  debouncing.set(id, task);
  if (earlier) replaced.set(earlier, task);
  return earlier;
}

export function onTaskAdded(tables: DebounceTables, task: Task, parts: TaskParts): void {
  const { terms } = task;
  if (!terms?.debounce) return;
  const { wait, max } = terms.debounce;
  const since = takePlace(tables, task)?.terms?.debounce?.since ?? tables.now;
  tables.tasks.edit(task).terms = { ...terms, debounce: { ...terms.debounce, since } };
  parts.until = Math.min(tables.now + wait, since + max);
}

export function onTaskMoved(tables: DebounceTables, task: Task, from: TaskState): void {
  if (from.kind !== "delayed" || !task.terms?.debounce) return;
  if (tables.debouncing.get(idOf(task)) === task) tables.debouncing.delete(idOf(task));
  tables.tasks.edit(task).terms = { ...task.terms, debounce: undefined };
}

export function replaceCalls(tables: DebounceTables, out: StepOutput, spend: () => boolean): void {
  for (const [earlier, { outputs, parent, state }] of tables.replaced) {
    if (!spend()) return;
    tables.replaced.delete(earlier);
    if (!earlier.terms?.debounce || state.kind === "finished") continue;
    // The later call may read the earlier one's result.
    if (earlier.outputs.some((output, at) => closesCycle(tables, output, outputs[at] as ObjectRecord))) continue;
    // Or a cancel of its own caller would take it from the earlier one's.
    if (parent !== earlier.parent) makeOutlive(tables, outputs);
    finishAs(tables, earlier, outputs, { type: "debounced", attempt: undefined }, out);
  }
}
