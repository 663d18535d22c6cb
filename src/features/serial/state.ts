import type Denque from "denque";
import type { Task } from "../../state/records.js";
import { scoped } from "../../state/scopes.js";
import type { Tables } from "../../state/tables.js";

/** None of it is stored, since it follows from the tasks' rows. */
export class SerialState {
  /** By tenant queue and value, oldest first. Only the first may run. One that has ended is dropped when it comes up. */
  readonly serialQueues = new Map<string, Denque<Task>>();
  /** Tasks that have their inputs, and wait only for their turn. */
  readonly heldForTurn = new WeakSet<Task>();
  /** Tasks that have just become the first. */
  readonly serialTurns = new Set<Task>();
}

export type SerialTables = Tables & SerialState;

export function serialQueueId({ terms, spec }: Task): string | undefined {
  return terms?.serial === undefined ? undefined : scoped(spec.job.profile.queue, terms.serial);
}

/** The call whose turn it is, if that is another. */
export function serialBlocker({ serialQueues }: SerialTables, task: Task): Task | undefined {
  const id = serialQueueId(task);
  const first = id === undefined ? undefined : serialQueues.get(id)?.peekFront();
  return first === task ? undefined : first;
}
