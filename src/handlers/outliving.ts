// What a kept or submitted value refers to outlives its caller: the tasks behind it go on, though parent or driver do not.
import { neededBy, reachFrom } from "../state/reach.js";
import type { Job, ObjectRecord, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { cancelWithJob } from "./cancelling.js";
import type { StepOutput } from "./step-output.js";

export function makeOutlive(tables: Tables, roots: Iterable<ObjectRecord>): void {
  for (const task of reachFrom(tables, roots, ({ outlives }) => !outlives).tasks)
    tables.tasks.edit(task).outlives = true;
}

/** Whether the task or one above it is unfinished and outlives its caller. `known` spares a deep tree its repeats. */
function isSpared(task: Task, known: Map<Task, boolean>): boolean {
  const line: Task[] = [];
  let verdict: boolean | undefined;
  for (let each: Task | null = task; each && verdict === undefined; each = each.parent) {
    line.push(each);
    verdict = known.get(each) ?? (each.outlives && each.state.kind !== "finished" ? true : undefined);
  }
  for (const each of line) known.set(each, verdict ?? false);
  return verdict ?? false;
}

/** Whether a job has work that must go on without its driver. An actor alone does not keep it. */
export function hasOutlivingWork({ tasks }: Job): boolean {
  for (const { outlives, state, spec } of tasks)
    if (outlives && state.kind !== "finished" && !spec.task.life) return true;
  return false;
}

/** An actor ends with its handle, and each of its calls may change what a later one gives. */
function isWanted({ spec, outputs }: Task): boolean {
  if (spec.task.life || spec.task.method) return true;
  // Its own task pins each.
  return outputs.some(({ pins, holders, watches }) => pins > 1 || holders.length + watches.length > 0);
}

/** In a job that has lost its driver, cancels all but the work that outlives it and that something still refers to. */
export function* cancelUnwanted(tables: Tables, job: Job, out: StepOutput): Generator<void> {
  // Running tasks may have come by more refs since they were marked.
  const spared = new Map<Task, boolean>();
  for (const { task } of job.attempts) if (isSpared(task, spared)) makeOutlive(tables, neededBy(task));
  const known = new Map<Task, boolean>();
  for (const task of job.tasks) {
    if (task.state.kind === "finished") continue;
    const isNeeded = (task.outlives && isWanted(task)) || (task.parent && isSpared(task.parent, known));
    if (!isNeeded) cancelWithJob(tables, task, out);
    yield;
  }
}
