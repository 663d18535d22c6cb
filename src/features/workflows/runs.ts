// The life of a run: from its task's start until its journal is of no more use.
import type { Describer } from "../../handlers/content.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskParts } from "../../handlers/submit.js";
import type { Assignment } from "../../protocol/frames.js";
import type { TaskId } from "../../protocol/ids.js";
import { KIB } from "../../protocol/units.js";
import { digest } from "../../protocol/values/hash.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { hasKeys } from "../../state/keys.js";
import { NONE } from "../../state/lists.js";
import type { Task } from "../../state/records.js";
import { scoped } from "../../state/scopes.js";
import { accountEntry, dropEntry, pageOf, rewind } from "./journal.js";
import { dropMail, forwardMail, unreadAt } from "./mail.js";
import { indexRun, linkToParent, newRun, type Run, type WorkflowTables } from "./state.js";
import { setWaits, wake } from "./waiting.js";

/** This much of a journal goes with the attempt, which asks for the rest. */
const FIRST_PAGE = 32 * KIB;

function leaveAddress(tables: WorkflowTables, run: Run): void {
  const others = (tables.runsAt.get(run.address) ?? []).filter((each) => each !== run);
  if (others.length > 0) tables.runsAt.set(run.address, others);
  else tables.runsAt.delete(run.address);
}

/** Gives a failed run's journal to its retry. */
function takeOver(tables: WorkflowTables, run: Run, task: Task, address: string, out: StepOutput): void {
  tables.endedRuns.delete(run);
  setWaits(tables, run, null, out);
  rewind(tables, run, out);
  const rows = run.entries.filter((row) => row !== undefined);
  for (const row of rows) accountEntry(tables, run, row, -1);
  leaveAddress(tables, run);
  if (!tables.runsAt.has(run.address)) forwardMail(tables, run.address, address);
  Object.assign(tables.journals.edit(run), { job: task.spec.job.id, address, task, blamed: null, cancel: null });
  for (const row of rows) accountEntry(tables, run, row, 1);
  indexRun(tables, run);
}

export function openRun(tables: WorkflowTables, task: Task, { ticket }: TaskParts, out: StepOutput): void {
  const { job, task: spec } = task.spec;
  if (!spec.isWorkflow) return;
  const { calling } = tables;
  const id = calling ? digest(`${calling.run.id} ${calling.name}`) : (task.rerun?.[0] ?? task.id);
  const address = ticket ?? scoped(job.profile.queue, task.id);
  const known = tables.journals.get(id);
  if (known && !known.task) return takeOver(tables, known, task, address, out);
  // The earlier task may still be going, if it was another part of a graph that failed.
  const [own, parent] = known ? [task.id, null] : [id, calling?.run.id ?? null];
  const run = newRun({ id: own, job: job.id, address, parent, task, blamed: null, cancel: null, waits: null });
  indexRun(tables, tables.journals.add(run));
  linkToParent(tables, run);
}

export function describeRun(tables: WorkflowTables, run: Run, assignment: Assignment, describer: Describer): void {
  const { weight, ...page } = pageOf(run, 0, FIRST_PAGE);
  const mail = unreadAt(tables, run.address);
  assignment.run = { id: run.id, ...page, mail, cancel: run.cancel?.isThrown === false ? run.cancel.why : null };
  describer.weight += mail.reduce((sum, { bytes }) => sum + RECORD_WEIGHT + bytes.length, weight);
}

/** A run that has begun gets to undo what it has done, unless that is forced or its job is over. */
export function cancelRun(
  tables: WorkflowTables,
  task: Task,
  { why, force }: { why: string; force: boolean },
  out: StepOutput,
): boolean {
  const run = tables.runOfTask.get(task.id);
  const { state, spec } = task;
  if (!run || force || spec.job.phase === "ending") return false;
  if (state.kind !== "assigned" && run.entries.length === 0 && !run.waits) return false;
  if (run.cancel) return true;
  tables.journals.edit(run).cancel = { why, isThrown: false };
  if (state.kind === "assigned") out.answer(state.attempt, { type: "cancelled", why });
  else wake(tables, run, out);
  return true;
}

export function closeRun(tables: WorkflowTables, task: Task): void {
  const run = tables.runOfTask.get(task.id);
  if (!run) return;
  tables.runOfTask.delete(task.id);
  const row = tables.journals.edit(run);
  row.task = null;
  // Its caller's journal has its result, and never calls it again. No key has its id.
  if (run.parent !== null && task.outputs.every(({ state }) => state.kind === "inline" || state.kind === "blob")) {
    tables.journals.get(run.parent)?.children?.delete(run);
    row.parent = null;
  }
  tables.endedRuns.add(run);
}

/** A retry of its ticket, or of the run that called it, would go on from it. */
export function isKept(tables: WorkflowTables, { id, task, parent }: Run): boolean {
  return task !== null || (parent === null ? hasKeys(tables, id as TaskId) : tables.journals.has(parent));
}

/** Its row goes last, so that a new leader goes on with it. */
function* dropIfUnused(tables: WorkflowTables, run: Run, out: StepOutput): Generator<void> {
  if (run.task || !tables.journals.holds(run)) return;
  setWaits(tables, run, null, out);
  if (isKept(tables, run)) return;
  while (run.entries.length > 0) {
    const row = run.entries.at(-1);
    if (row) dropEntry(tables, run, row, out);
    run.entries.pop();
    yield;
  }
  if (!tables.journals.holds(run)) return;
  tables.journals.delete(run);
  tables.keptUnder.delete(run.id as TaskId);
  if (run.parent !== null) tables.journals.get(run.parent)?.children?.delete(run);
  leaveAddress(tables, run);
  // Or the next run under its key would receive them.
  if (!tables.runsAt.has(run.address))
    for (const row of tables.mailboxes.get(run.address)?.rows ?? NONE) dropMail(tables, row);
  for (const child of run.children ?? NONE) if (!child.task) tables.endedRuns.add(child);
}

export function dropEndedRuns(tables: WorkflowTables, out: StepOutput): void {
  for (const owner of tables.spentRoots) {
    const run = tables.journals.get(owner);
    if (run && !run.task) tables.endedRuns.add(run);
  }
  for (const run of tables.endedRuns) tables.cascades.add(run.job, dropIfUnused(tables, run, out));
  tables.endedRuns.clear();
}
