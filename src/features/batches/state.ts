import TinyQueue from "tinyqueue";
import type { StoredForm } from "../../handlers/feature.js";
import type { AttemptId, Millis, TaskId } from "../../protocol/ids.js";
import { idsOf } from "../../state/lists.js";
import type { Spec, Task } from "../../state/records.js";
import { need, Table } from "../../state/table.js";
import type { RunTables } from "../runs/state.js";

/** The calls that run in another call's attempt, until that says what has become of them. Each is held meanwhile. */
interface Batch {
  readonly id: AttemptId;
  readonly calls: readonly Task[];
  /** Those that are cancelled once it ends, each with the reason. */
  readonly cancels: readonly (readonly [task: TaskId, why: string])[];
}

export interface Waiting {
  readonly task: Task;
  readonly at: Millis;
}

/** The calls of one spec that wait for a batch. */
export interface BatchQueue {
  /** Oldest first. One that has ended is skipped when it comes up. */
  readonly calls: TinyQueue<Waiting>;
  /** The call that has been let through. The others join it only when it gets its node, so that they can be more. */
  first: Task | null;
  notBefore: Millis;
}

export class BatchState {
  readonly batches = new Table<AttemptId, Batch>();
  readonly batchOf = new Map<Task, Batch>();
  /** The cancels of batches that have ended in this step. */
  readonly batchCancels: Batch["cancels"][number][] = [];
  readonly batchQueues = new Map<Spec, BatchQueue>();
  /** For a call whose batch has failed, the largest that it may be in next. A new leader starts without it. */
  readonly largestBatch = new WeakMap<Task, number>();
}

export type BatchTables = RunTables & BatchState;

export function queueFor({ batchQueues }: BatchTables, spec: Spec): BatchQueue {
  let queue = batchQueues.get(spec);
  if (queue) return queue;
  queue = { calls: new TinyQueue<Waiting>([], (a, b) => a.task.serial - b.task.serial), first: null, notBefore: 0 };
  batchQueues.set(spec, queue);
  return queue;
}

export function indexBatch({ batchOf }: BatchTables, batch: Batch): void {
  for (const task of batch.calls) batchOf.set(task, batch);
}

export const storedBatch: StoredForm<BatchTables, Batch, [calls: TaskId[], cancels: Batch["cancels"]]> = {
  store: ({ calls, cancels }) => [idsOf(calls), cancels],
  load(tables, id, [ids, cancels]) {
    const calls = ids.map((each) => need(tables.tasks, each, "task"));
    indexBatch(tables, tables.batches.restore({ id, calls, cancels }));
  },
};
