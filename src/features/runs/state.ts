import type { JobId, Millis, TaskId } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import type { AttemptRecord, RunRow, RunTrace } from "../../protocol/runs.js";
import { rootOf } from "../../state/keys.js";
import type { Task } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";
import type { KeptTask, StepTerms } from "./calls.js";

/** A task that a run began with. A graph has several. */
export interface Root {
  readonly id: TaskId;
  readonly terms: StepTerms;
  /** Until its task ends, that has all this. */
  kept?: KeptTask | undefined;
}

/** A run that has not ended. */
export interface OpenRecord {
  readonly id: string;
  readonly job: JobId;
  readonly row: RunRow;
  readonly roots: readonly Root[];
  readonly trace: RunTrace;
  /** One of its values has had a secret of a node in it. */
  readonly hasSecret: boolean;
}

/** A run that has ended, until it goes into a segment. */
export interface ClosedRecord {
  readonly id: string;
  readonly row: RunRow;
  readonly detail: Uint8Array;
  /** Its large inputs. */
  readonly inputs: readonly Blob[];
}

/** Many records in one blob, with enough about them that most searches need not read it. */
export interface Segment {
  readonly id: string;
  readonly blob: Blob;
  readonly outcome: Outcome;
  /** The positions of its first and its last record. */
  readonly oldest: string;
  readonly newest: string;
  readonly ended: Millis;
  /** Bloom filters: of every beginning of its keys, and of its ids and its other fields that are looked for whole. */
  readonly keys: Uint8Array;
  readonly facets: Uint8Array;
  readonly inputs: readonly Blob[];
}

/** The code with which a task was last submitted, while a failure of it may be run again. */
export interface LatestCode {
  readonly id: string;
  readonly code: string;
  readonly due: Millis;
}

/** Failures are kept apart, since they outlast the others. */
export const OUTCOMES = ["other", "failed"] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** What an unfinished task has done so far. A new leader starts without it. */
export interface Notes extends RunTrace {
  readonly attempts: AttemptRecord[];
}

export class RunState {
  readonly openRecords = new Table<string, OpenRecord>();
  readonly closedRecords = new Table<string, ClosedRecord>();
  readonly segments = new Table<string, Segment>();
  readonly latestCode = new Table<string, LatestCode>();
  readonly recordOfRoot = new Map<TaskId, OpenRecord>();
  /** The open records, oldest first, among some that have closed since. */
  openByAge: OpenRecord[] = [];
  readonly notes = new Map<Task, Notes>();
  /** The closed records, oldest first, and their size. */
  readonly unfiled = {
    other: { records: new Set<ClosedRecord>(), bytes: 0 },
    failed: { records: new Set<ClosedRecord>(), bytes: 0 },
  };
  /** How many records and segments name each blob, and the blobs that have lost their last in this step. */
  readonly recordedBlobs = new Map<string, number>();
  readonly unrecordedBlobs: string[] = [];
  readonly recordTotals = { inBlobs: 0, inFilters: 0, inLogs: 0, warnedAt: -Infinity };
}

export type RunTables = Tables & RunState;

export function outcomeOf({ state }: RunRow): Outcome {
  return state === "failed" ? "failed" : "other";
}

/** Enters (1) or withdraws (-1) blobs that a record or a segment names. */
export function accountBlobs(tables: RunTables, blobs: readonly Blob[], sign: 1 | -1): void {
  const { recordedBlobs } = tables;
  for (const { key } of blobs) {
    const count = (recordedBlobs.get(key) ?? 0) + sign;
    if (count > 0) recordedBlobs.set(key, count);
    else if (recordedBlobs.delete(key)) tables.unrecordedBlobs.push(key);
  }
}

export function recordOf({ recordOfRoot }: RunTables, task: Task): OpenRecord | undefined {
  return recordOfRoot.size > 0 ? recordOfRoot.get(rootOf(task).id) : undefined;
}

/** How many of the open records were created by that time. */
export function countUntil({ openByAge }: RunTables, time: Millis): number {
  let [low, high] = [0, openByAge.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((openByAge[middle] as OpenRecord).row.created <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}
