// A run that waits for long gives up its attempt. Its task is `delayed` until its time, or until something wakes it.
import { endAttempt, runAgain } from "../../handlers/attempts.js";
import { subscribe } from "../../handlers/dependencies.js";
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Millis } from "../../protocol/ids.js";
import { pin } from "../../state/claims.js";
import { NONE } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import { type Attempt, UNTRIED } from "../../state/records.js";
import type { Tables } from "../../state/tables.js";
import { setTaskState } from "../../state/tasks.js";
import type { Run, Waker, WorkflowTables } from "./state.js";

/** The last time that a date can say. */
const NEVER: Millis = 8.64e15;

export function setWaits(tables: WorkflowTables, run: Run, waits: Run["waits"], out: StepOutput): void {
  const earlier = run.waits?.objects ?? NONE;
  if (!waits && !run.waits) return;
  for (const waker of run.wakers ?? NONE) {
    canonical(waker.object).waiters?.delete(waker);
    tables.settled.delete(waker);
  }
  run.wakers = null;
  tables.journals.edit(run).waits = waits;
  pin(waits?.objects ?? NONE, 1);
  pin(earlier, -1);
  letGo(tables, earlier, out);
}

export function isSuspended({ task, waits }: Run): boolean {
  return waits !== null && task?.state.kind === "delayed";
}

export function wake(tables: WorkflowTables, run: Run, out: StepOutput): void {
  if (run.task && isSuspended(run)) runAgain(tables, run.task, out);
}

function onSettled(tables: Tables, { run }: Waker, out: StepOutput): void {
  wake(tables as WorkflowTables, run, out);
}

export function watchWaits(tables: WorkflowTables, run: Run, out: StepOutput): void {
  const objects = run.waits?.objects ?? NONE;
  if (objects.length === 0) return;
  run.wakers = objects.map((object): Waker => ({ kind: "subscriber", onSettled, run, object }));
  for (const waker of run.wakers) subscribe(tables, waker, waker.object, out);
}

export function suspend(tables: WorkflowTables, attempt: Attempt, out: StepOutput): boolean {
  const { task } = attempt;
  const run = tables.runOfTask.get(task.id);
  if (!run?.waits) return false;
  if (!endAttempt(tables, attempt, false, out)) return true;
  // What it has been through so far should not count against it days later.
  if (task.tries.made > 0) tables.tasks.edit(task).tries = { ...UNTRIED, made: task.tries.made };
  const { until, mail } = run.waits;
  setTaskState(tables, task, { kind: "delayed", until: until ?? NEVER });
  const unread = tables.mailboxes.get(run.address)?.unread ?? NONE;
  // These may have come too late for the attempt.
  if (run.cancel?.isThrown === false || [...unread].some(({ name }) => mail.includes(name))) wake(tables, run, out);
  else watchWaits(tables, run, out);
  return true;
}
