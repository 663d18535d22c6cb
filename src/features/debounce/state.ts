import type { Task } from "../../state/records.js";
import type { Tables } from "../../state/tables.js";

/** None of it is stored, since it follows from the tasks' rows. */
export class DebounceState {
  /** The latest call of each job, task and key, while it waits. */
  readonly debouncing = new Map<string, Task>();
  /** Each call that is to get a later one's result, with that one. */
  readonly replaced = new Map<Task, Task>();
}

export type DebounceTables = Tables & DebounceState;
