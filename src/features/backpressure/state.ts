// Large results that wait for their readers. It follows from the tasks, so none of it is stored.
import type { Millis } from "../../protocol/ids.js";
import type { Job, Task } from "../../state/records.js";
import type { Tables } from "../../state/tables.js";

/** The large results of one job's tasks of one name, on their way to the tasks that read them. */
export interface Flow {
  /** The readers that could run and have no room yet, with the bytes that each is to read. */
  readonly waiting: Map<Task, number>;
  unreadBytes: number;
  /** The makers whose results are being uploaded. */
  readonly uploading: Set<Task>;
  /** When a reader last started, or else began to wait. */
  movedAt: Millis;
  /** Moving averages: what a maker takes, and the time from one reader's start to the next. */
  makeTime: Millis;
  readInterval: Millis;
}

export class BackpressureState {
  readonly flows = new WeakMap<Job, Map<string, Flow>>();
  readonly flowOfReader = new WeakMap<Task, Flow>();
}

export type BackpressureTables = Tables & BackpressureState;
