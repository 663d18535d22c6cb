// Gathers the calls of a `batch`, so that one attempt runs many of them.
import type { Feature } from "../../handlers/feature.js";
import { deferCancel, dissolve, halve, onBatched } from "./ending.js";
import { batchesDueAt, fillBatch, holdForBatch } from "./gathering.js";
import { BatchState, queueFor, storedBatch, type BatchTables } from "./state.js";

export const batches: Feature<BatchState, BatchTables> = {
  name: "batches",
  needs: ["runs"],
  state: () => new BatchState(),
  tables: { batches: storedBatch },
  messages: { batched: onBatched },
  hooks: {
    takeReady: holdForBatch,
    assigning: fillBatch,
    taskMoved(tables, task) {
      if (!task.spec.task.batch || task.state.kind !== "finished") return;
      const queue = tables.batchQueues.get(task.spec);
      if (queue?.first === task) queue.first = null;
      const batch = tables.batchOf.get(task);
      if (batch && tables.batchOf.delete(task))
        tables.batches.edit(batch).calls = batch.calls.filter((each) => each !== task);
    },
    accountAttempt(tables, attempt, sign) {
      if (sign === -1 && attempt.task.spec.task.batch) dissolve(tables, attempt);
    },
    takeCancel: deferCancel,
    isExcused: halve,
    askedToWait(tables, { task: { spec } }, wait) {
      if (spec.task.batch) queueFor(tables, spec).notBefore = tables.now + wait;
    },
    isLimited: ({ batches }, { id }) => !!batches.get(id)?.calls.some(({ terms }) => terms?.serial),
  },
  dueAt: batchesDueAt,
  *check({ batches, attempts }) {
    for (const { id, calls } of batches.values()) {
      if (!attempts.has(id)) yield `Batch ${id} has lost its attempt.`;
      for (const { id: task, state } of calls)
        if (state.kind !== "waiting") yield `Task ${task} is in a batch, yet ${state.kind}.`;
    }
  },
};
