// Collects the attempts, the children and the logs of tasks, each within a bound.
import type { TaskOutcome } from "../../handlers/feature.js";
import type { Events } from "../../protocol/events.js";
import type { TaskId } from "../../protocol/ids.js";
import type { AttemptRecord, LogLine, RunTrace, TaskRecord } from "../../protocol/runs.js";
import { clip, KIB, MIB } from "../../protocol/units.js";
import { maskText } from "../../protocol/values/preview.js";
import type { Task } from "../../state/records.js";
import type { Notes, RunTables } from "./state.js";

/** Past the first number of tasks, a tree takes only failures. */
const MOST_TASKS = { any: 100, failed: 130 };
const MOST_ATTEMPTS = 20;
const LONGEST_CAUSE = 500;
const LOG_BYTES = 16 * KIB;
const LINE_BYTES = 64;
/** Of all unfinished tasks together. */
const NOTED_LOG_BYTES = 64 * MIB;

export function newTrace(): RunTrace {
  return { tasks: [], logs: [], hasMoreTasks: false, hasMoreLogs: false };
}

export function notesOf({ notes }: RunTables, task: Task): Notes {
  let found = notes.get(task);
  if (!found) notes.set(task, (found = { tasks: [], logs: [], hasMoreTasks: false, hasMoreLogs: false, attempts: [] }));
  return found;
}

function sizeOfLogs(lines: LogLine[]): number {
  return lines.reduce((sum, { text }) => sum + LINE_BYTES + text.length, 0);
}

/** It keeps the last lines. */
export function addLogs(trace: RunTrace, lines: LogLine[]): void {
  const { logs } = trace;
  logs.push(...lines);
  for (let size = sizeOfLogs(logs); size > LOG_BYTES; trace.hasMoreLogs = true) size -= sizeOfLogs(logs.splice(0, 1));
}

export function noteLog(tables: RunTables, { task: id, type, text }: Events["logs"]): void {
  const task = tables.tasks.get(id as TaskId);
  if (!task || task.state.kind === "finished") return;
  const [notes, totals] = [notesOf(tables, task), tables.recordTotals];
  if (totals.inLogs > NOTED_LOG_BYTES) return void (notes.hasMoreLogs = true);
  totals.inLogs -= sizeOfLogs(notes.logs);
  addLogs(notes, [{ at: Math.floor(tables.now), task: id, type, text: text.slice(LINE_BYTES - LOG_BYTES) }]);
  totals.inLogs += sizeOfLogs(notes.logs);
}

/** Takes the lines out of a task's notes. */
export function takeLogs(tables: RunTables, notes: Notes): LogLine[] {
  tables.recordTotals.inLogs -= sizeOfLogs(notes.logs);
  return notes.logs.splice(0);
}

export function causeOf(message: string): string {
  return clip(maskText(message.slice(0, 2 * LONGEST_CAUSE)), LONGEST_CAUSE);
}

/** Undefined if the task has ended without one. */
export function attemptOf({ now }: RunTables, outcome: TaskOutcome): AttemptRecord | undefined {
  const { attempt, type } = outcome;
  if (!attempt) return undefined;
  const [node, ended] = [attempt.node.profile.name, Math.floor(now)];
  if (type === "finished") return { outcome: type, node, ended, millis: outcome.millis };
  const [millis, cause] = [now - (attempt.sent?.at ?? now), causeOf(outcome.error.message)];
  return { outcome: type === "cancelled" ? type : "failed", node, ended, millis, cause };
}

/** It keeps the first and the latest. */
export function addAttempt(attempts: AttemptRecord[], attempt: AttemptRecord | undefined): void {
  if (attempt && attempts.push(attempt) > MOST_ATTEMPTS) attempts.splice(1, 1);
}

export function hasRoom({ tasks }: RunTrace, hasFailed: boolean): boolean {
  return tasks.length < (hasFailed ? MOST_TASKS.failed : MOST_TASKS.any);
}

export function addTask(trace: RunTrace, task: TaskRecord): void {
  if (hasRoom(trace, task.state === "failed")) trace.tasks.push(task);
  else trace.hasMoreTasks = true;
}

export function newTaskRecord({ id, spec, parent }: Task, state: TaskRecord["state"]): TaskRecord {
  return { id, name: spec.task.name, parent: parent?.id ?? null, state, attempts: [] };
}
