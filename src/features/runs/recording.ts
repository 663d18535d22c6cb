// Opens a run's record, and follows its tasks. Outside of runs, it makes a record of each task that fails.
import type { TaskOutcome } from "../../handlers/feature.js";
import type { Millis, TaskId } from "../../protocol/ids.js";
import type { RunRow } from "../../protocol/runs.js";
import { creatorOf } from "../../state/objects.js";
import type { Attempt, ObjectRecord, Task, TaskState } from "../../state/records.js";
import { userOf } from "../../state/scopes.js";
import { blobsOf, ONLY_STEP, type StepTerms } from "./calls.js";
import { close, closeRecord, indexOpen, keep, latestCodeId } from "./closing.js";
import { previewOfObject } from "./previews.js";
import { HIDDEN, inputOf, isHidden, noteSecret } from "./privacy.js";
import { accountBlobs, countUntil, recordOf, type OpenRecord, type Root, type RunTables } from "./state.js";
import {
  addAttempt,
  addLogs,
  addTask,
  attemptOf,
  causeOf,
  hasRoom,
  newTaskRecord,
  newTrace,
  notesOf,
  takeLogs,
} from "./tracing.js";

const CHILD_PREVIEW = 200;

/** Where a run comes from. */
export interface Origin {
  kind: RunRow["kind"];
  /** Its job's, unless this names another. */
  user?: string | undefined;
  /** For a message, in the order of its tasks. */
  steps?: readonly StepTerms[];
}

function newRow({ now }: RunTables, id: string, { spec }: Task, { kind, user }: Origin, key: string | null): RunRow {
  const { profile, owner } = spec.job;
  return {
    id,
    kind,
    key,
    task: spec.task.name,
    state: "waiting",
    deployment: owner === "deployment" ? profile.name : null,
    queue: profile.queue,
    job: spec.job.id,
    user: user ?? userOf(profile),
    owner: userOf(profile),
    version: spec.task.code,
    created: Math.floor(now),
    started: null,
    ended: null,
    attempts: 0,
    cause: null,
  };
}

/** Call in the step that has started the `tasks`. */
export function openRecord(
  tables: RunTables,
  key: string | null,
  result: ObjectRecord,
  tasks: TaskId[],
  origin: Origin,
): void {
  const main = tables.tasks.get(creatorOf(result) as TaskId) as Task;
  const roots = tasks.map((id, index): Root => {
    const { path, options, files } = origin.steps?.[index] ?? ONLY_STEP;
    return { id, terms: { path, options, files }, kept: undefined };
  });
  const row = newRow(tables, result.id, main, origin, key);
  const record = { id: result.id, job: main.spec.job.id, row, roots, trace: newTrace(), hasSecret: false };
  indexOpen(tables, tables.openRecords.add(record), 1);
  // That is at the end, unless the last leader's clock was ahead.
  tables.openByAge.splice(countUntil(tables, row.created), 0, record);
  const latest = origin.kind === "call" && tables.latestCode.get(latestCodeId(main.spec.job.profile, row.task));
  if (latest && latest.code !== row.version) tables.latestCode.edit(latest).code = row.version;
}

/** A workflow that a driver calls is a run too, though it has no key. */
export function onTaskAdded(tables: RunTables, task: Task): void {
  const { job, task: spec } = task.spec;
  if (job.owner !== "driver") return;
  if (spec.record === false) noteSecret(tables, task);
  if (spec.isWorkflow && !task.parent && !tables.openRecords.has(task.id))
    openRecord(tables, null, task.outputs[0] as ObjectRecord, [task.id], { kind: "task" });
}

/** A workflow's attempt may end with no outcome and wait for days. Its start and its lines must outlast this leader. */
export function followMove(tables: RunTables, task: Task, from: TaskState): void {
  const record = task.spec.task.isWorkflow && recordOf(tables, task);
  if (!record || from.kind !== "assigned") return;
  if (record.row.started === null) tables.openRecords.edit(record).row.started = startOf(tables, from.attempt);
  moveLogs(tables, task, record);
}

export function startOf({ now }: RunTables, { sent }: Attempt): Millis {
  return Math.floor(sent?.at ?? now);
}

function moveLogs(tables: RunTables, task: Task, record: OpenRecord): void {
  const notes = tables.notes.get(task);
  if (!notes) return;
  tables.notes.delete(task);
  const { trace } = tables.openRecords.edit(record);
  trace.hasMoreLogs ||= notes.hasMoreLogs;
  addLogs(trace, takeLogs(tables, notes));
}

function stateAfter(outcome: TaskOutcome): RunRow["state"] {
  return !("error" in outcome) ? "finished" : outcome.type === "retrying" ? "waiting" : outcome.type;
}

function followInRun(tables: RunTables, task: Task, outcome: TaskOutcome, record: OpenRecord): void {
  const state = stateAfter(outcome);
  const root = task.parent ? undefined : record.roots.find(({ id }) => id === task.id);
  moveLogs(tables, task, record);
  const known = task.tries.made > 0 ? record.trace.tasks.find(({ id }) => id === task.id) : undefined;
  if (!root && !known && !hasRoom(record.trace, state === "failed")) {
    if (!record.trace.hasMoreTasks) tables.openRecords.edit(record).trace.hasMoreTasks = true;
    return;
  }
  const { trace, row } = tables.openRecords.edit(record);
  const entry = known ?? newTaskRecord(task, state);
  if (!known) trace.tasks.push(entry);
  entry.state = state;
  addAttempt(entry.attempts, attemptOf(tables, outcome));
  if (!root) return void (entry.input ??= inputOf(tables, task, CHILD_PREVIEW));
  if (outcome.attempt) row.attempts++;
  if (outcome.attempt) row.started ??= startOf(tables, outcome.attempt);
  if (outcome.type === "retrying") return void (row.cause = causeOf(outcome.error.message));
  root.kept = keep(tables, task, record);
  accountBlobs(tables, blobsOf(root.kept), 1);
}

/** Its outputs are settled by now, and are let go of next. */
export function noteResult(tables: RunTables, task: Task): void {
  const record = recordOf(tables, task);
  if (!task.parent)
    return record?.row.kind === "task" ? closeRecord(tables, task.outputs[0] as ObjectRecord, null) : undefined;
  const entry = record?.trace.tasks.findLast(({ id }) => id === task.id);
  if (!record || entry?.state !== "finished" || !task.outputs[0]) return;
  tables.openRecords.editPart(record, entry).result = isHidden(tables, task)
    ? HIDDEN
    : previewOfObject(task.outputs[0], CHILD_PREVIEW);
}

/** Outside of runs, what a task has done goes to its parent, in case that fails. */
function followAlone(tables: RunTables, task: Task, outcome: TaskOutcome): void {
  if (outcome.type === "retrying") return addAttempt(notesOf(tables, task).attempts, attemptOf(tables, outcome));
  const { parent } = task;
  const notes = tables.notes.size > 0 ? tables.notes.get(task) : undefined;
  const hasFailed = outcome.type === "failed" && outcome.attempt !== undefined;
  const above = parent && parent.state.kind !== "finished" ? notesOf(tables, parent) : undefined;
  const logs = notes && tables.notes.delete(task) ? takeLogs(tables, notes) : [];
  if (!above && !hasFailed) return;
  const entry = newTaskRecord(task, stateAfter(outcome));
  if (notes) entry.attempts = notes.attempts;
  addAttempt(entry.attempts, attemptOf(tables, outcome));
  if (above) addTask(above, entry);
  if (above && notes) {
    for (const each of notes.tasks) addTask(above, each);
    above.hasMoreTasks ||= notes.hasMoreTasks;
  }
  if (!hasFailed) return;
  const row = newRow(tables, task.id, task, { kind: "task" }, null);
  const [first] = entry.attempts;
  row.created = row.started = Math.floor(first ? first.ended - first.millis : tables.now);
  row.attempts = task.tries.made;
  const { tasks = [], hasMoreTasks = false, hasMoreLogs = false } = notes ?? {};
  const roots = [{ id: task.id, terms: ONLY_STEP, kept: keep(tables, task, undefined) }];
  const trace = { tasks: [entry, ...tasks], logs, hasMoreTasks, hasMoreLogs };
  close(tables, { row, roots, trace, job: task.spec.job, main: task.id, ticket: null }, null, outcome.error);
}

export function followOutcome(tables: RunTables, task: Task, outcome: TaskOutcome): false {
  const record = recordOf(tables, task);
  if (record) followInRun(tables, task, outcome, record);
  else followAlone(tables, task, outcome);
  return false;
}
