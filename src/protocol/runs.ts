// The records of runs: what a message, a submitted call or a tick came to, and a task that failed outside of those.
import { covers, may, type Grants } from "./access.js";
import type { ErrorRecord } from "./errors.js";
import type { Millis } from "./ids.js";
import type { Blob } from "./messages.js";

export const RUN_STATES = ["waiting", "running", "finished", "failed", "cancelled"] as const;
type RunState = (typeof RUN_STATES)[number];

export interface RunRow {
  /** That of its result. */
  id: string;
  kind: "message" | "call" | "tick" | "task";
  /** Null for a `task`: one that has failed outside of a run, or a workflow that a driver has called. */
  key: string | null;
  task: string;
  state: RunState;
  deployment: string | null;
  queue: string;
  job: string;
  /** Who started it, and the user of its job. */
  user: string;
  owner: string;
  version: string;
  created: Millis;
  started: Millis | null;
  ended: Millis | null;
  attempts: number;
  /** The start of its error's message. */
  cause: string | null;
}

export interface AttemptRecord {
  outcome: "finished" | "failed" | "cancelled";
  node: string;
  ended: Millis;
  millis: Millis;
  cause?: string;
}

/** A task of a run's tree. */
export interface TaskRecord {
  id: string;
  name: string;
  parent: string | null;
  state: RunState;
  attempts: AttemptRecord[];
  input?: string;
  result?: string;
}

export interface LogLine {
  at: Millis;
  task: string;
  type: "stdout" | "stderr";
  text: string;
}

/** What a run's tasks have done. */
export interface RunTrace {
  tasks: TaskRecord[];
  logs: LogLine[];
  /** Whether some tasks, or earlier lines, were left out. */
  hasMoreTasks: boolean;
  hasMoreLogs: boolean;
}

export interface RunDetail extends RunTrace {
  input: string;
  result: string | null;
  error: ErrorRecord | null;
  /** What the leader needs to run it again, which is shown to nobody; or why it cannot. */
  call: Uint8Array | string;
}

/** As it is stored, with its detail packed. */
export type RunRecord = [row: RunRow, detail: Uint8Array];

export interface RunView extends RunRow, RunTrace, Pick<RunDetail, "input" | "result"> {
  error: { code: string; message: string; stack: string | null } | null;
  /** Why it cannot be run again; null if it can. */
  obstacle: string | null;
}

/** A run must match all that are given. */
export interface RunFilter {
  id?: string | undefined;
  /** The beginning of its key, or with `exact` all of it. */
  key?: string | undefined;
  exact?: boolean | undefined;
  task?: string | undefined;
  deployment?: string | undefined;
  job?: string | undefined;
  queue?: string | undefined;
  state?: RunState | undefined;
  since?: Millis | undefined;
  until?: Millis | undefined;
  /** A part of its error's message, in any letter case. */
  error?: string | undefined;
  /** As `patternOf` gives it. */
  cause?: string | undefined;
}

/** What the leader has found in memory, and the segments in which there may be more. Both are newest first. */
export interface FoundRuns {
  rows: RunRow[];
  /** The `from` of the next question, if this one has not looked at all open runs. */
  rest: Millis | null;
  segments: { blob: Blob; newest: string }[];
}

/** Failures that differ only in their numbers and ids. */
export interface CauseGroup {
  cause: string;
  task: string;
  count: number;
  first: Millis;
  last: Millis;
  /** The id of the latest. */
  example: string;
}

export interface Retried {
  id: string;
  key: string | null;
  /** The id of the new run, or why there is none. */
  run: string | null;
  refusal: string | null;
}

export function timeOf({ ended, created }: RunRow): Millis {
  return ended ?? created;
}

/** Runs are listed by this text, descending. A cursor is one too. */
export function positionOf(time: Millis, id: string): string {
  return `${`${Math.floor(time)}`.padStart(15, "0")}/${id}`;
}

export function runPosition(row: RunRow): string {
  return positionOf(timeOf(row), row.id);
}

function isBefore(row: RunRow, position: string): boolean {
  const difference = Math.floor(timeOf(row)) - Number.parseInt(position);
  return difference === 0 ? runPosition(row) < position : difference < 0;
}

export function newestFirst(a: RunRow, b: RunRow): number {
  return Math.floor(timeOf(b)) - Math.floor(timeOf(a)) || (a.id < b.id ? 1 : -1);
}

/** The first line of an error's message, with a `*` for each word that has a digit or is an address. */
export function patternOf(cause: string): string {
  const [line = ""] = cause.split("\n", 1);
  return line.replace(/[\w@.+-]*[\w@]/g, (word) => (/[\d@]/.test(word) ? "*" : word)).slice(0, 300);
}

export function maySee(grants: Grants | null, { queue, owner, user }: RunRow): boolean {
  return may(grants, "see", { queue, user: owner }) || user === grants?.user;
}

function hasKey({ key, exact }: RunFilter, found: string | null): boolean {
  return key === undefined || (exact ? found === key : found?.startsWith(key) === true);
}

/** `before` is a position. */
export function isWanted(row: RunRow, filter: RunFilter, before: string | null, grants: Grants | null): boolean {
  const { queue, since = 0, until = Infinity, error, cause } = filter;
  return (
    hasKey(filter, row.key) &&
    (filter.id ?? row.id) === row.id &&
    (filter.task ?? row.task) === row.task &&
    (filter.deployment ?? row.deployment) === row.deployment &&
    (filter.job ?? row.job) === row.job &&
    (filter.state ?? row.state) === row.state &&
    (queue === undefined || covers([queue], row.queue)) &&
    timeOf(row) >= since &&
    timeOf(row) <= until &&
    (error === undefined || row.cause?.toLowerCase().includes(error.toLowerCase()) === true) &&
    (cause === undefined || patternOf(row.cause ?? "") === cause) &&
    (before === null || isBefore(row, before)) &&
    maySee(grants, row)
  );
}

/** Each task after its parent, with its depth. One whose parent was left out stands at the top. */
export function inTreeOrder(tasks: TaskRecord[]): [task: TaskRecord, depth: number][] {
  const ids = new Set(tasks.map(({ id }) => id));
  const below = (parent: string | null, depth: number): [TaskRecord, number][] =>
    tasks
      .filter((task) => (ids.has(task.parent ?? "") ? task.parent : null) === parent)
      .flatMap((task) => [[task, depth], ...below(task.id, depth + 1)]);
  return below(null, 0);
}
