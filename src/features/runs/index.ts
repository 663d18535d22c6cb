// A record of each run, and of each task that fails outside of one. Nothing is scheduled from it.
import type { Feature } from "../../handlers/feature.js";
import type { Events } from "../../protocol/events.js";
import { expireRecords, onFiled } from "./filing.js";
import { followMove, followOutcome, noteResult, onTaskAdded } from "./recording.js";
import { noteSecret } from "./privacy.js";
import { findRuns, readRun } from "./search.js";
import { RunState, type RunTables } from "./state.js";
import { orderRecords, storedClosed, storedLatestCode, storedOpen, storedSegment } from "./stored.js";
import { noteLog, takeLogs } from "./tracing.js";

export const runs: Feature<RunState, RunTables> = {
  name: "runs",
  needs: [],
  state: () => new RunState(),
  tables: {
    openRecords: storedOpen,
    closedRecords: storedClosed,
    segments: storedSegment,
    latestCode: storedLatestCode,
  },
  inputs: { filed: onFiled },
  questions: { runs: findRuns, run: readRun },
  hooks: {
    record: (tables, topic, event) => (topic === "logs" ? noteLog(tables, event as Events["logs"]) : undefined),
    taskAdded: onTaskAdded,
    // By now a run has its record.
    assigning: (tables, { task }) => (task.spec.task.record === false ? noteSecret(tables, task) : undefined),
    heard: (tables, { task }, { type }) => (type === "secret" ? noteSecret(tables, task) : undefined),
    taskOutcome: followOutcome,
    taskMoved(tables, task, from) {
      followMove(tables, task, from);
      if (task.state.kind !== "finished") return;
      noteResult(tables, task);
      // A feature may have kept its outcome to itself.
      const notes = tables.notes.size > 0 ? tables.notes.get(task) : undefined;
      if (notes && tables.notes.delete(task)) takeLogs(tables, notes);
    },
    keepsBlob: ({ recordedBlobs }, key) => recordedBlobs.has(key),
    keptCode: ({ latestCode }) => [...latestCode.values()].map(({ code }) => code),
    tick: expireRecords,
  },
  load: orderRecords,
  *check({ openRecords, tasks }) {
    for (const { id, roots } of openRecords.values())
      if (roots.some((root) => !root.kept && !tasks.has(root.id))) yield `The record of run ${id} has lost a task.`;
  },
};
