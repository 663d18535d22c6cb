import type Denque from "denque";
import type { AttemptId, JobId, Millis, ObjectId, TaskId } from "../../protocol/ids.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** A task that has emitted something. It stays for as long as the task's result does. */
export interface Emitter {
  readonly id: TaskId;
  /** The last attempt that has emitted, and the position of its first value. Positions count on through retries. */
  readonly attempt: AttemptId;
  readonly start: number;
  readonly next: number;
  // derived
  readonly chunks: Denque<Chunk>;
  bytes: number;
}

/** Values that follow each other. A row for each would take many times their size. */
export interface Chunk {
  readonly id: string;
  readonly emitter: Emitter;
  readonly first: number;
  readonly values: readonly Uint8Array[];
  // derived
  bytes: number;
}

/** A request that waits for more. */
export interface Follower {
  readonly id: string;
  readonly holder: JobId | AttemptId;
  readonly request: number;
  readonly object: ObjectId;
  readonly after: string | null;
  // derived
  readonly since: Millis;
  /** The task that it waits for. */
  task: TaskId | null;
}

export class EmitState {
  readonly emitters = new Table<TaskId, Emitter>();
  readonly emitted = new Table<string, Chunk>();
  readonly followers = new Table<string, Follower>();
  readonly followersOf = new Map<TaskId, Set<Follower>>();
  /** Those that may have an answer. */
  readonly dueFollowers = new Set<Follower>();
  readonly emitTotals = { bytes: 0 };
}

export type EmitTables = Tables & EmitState;
