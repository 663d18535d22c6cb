// What has happened: events by topic, and what each job's tasks have come to. Nothing is scheduled from it.
import type { Feature } from "../../handlers/feature.js";
import { cursorOf, record } from "./events.js";
import { progressDueAt, tellCached } from "./progress.js";
import { onJobAdded, onJobRemoved, recordTask, recordUse } from "./recording.js";
import { HistoryState, type HistoryTables } from "./state.js";
import { indexLoaded, storedTally, storedTopic } from "./stored.js";
import { tallyNew, tallyOf } from "./tallies.js";

export const history: Feature<HistoryState, HistoryTables> = {
  name: "history",
  needs: [],
  state: () => new HistoryState(),
  tables: { topics: storedTopic, tallies: storedTally },
  requests: { cursor: (tables, _, { topic }) => cursorOf(tables, topic) },
  hooks: {
    record,
    taskAdded: tallyNew,
    taskMoved(tables, { state, spec }) {
      if (state.kind === "finished") tallyOf(tables, spec).unfinished--;
    },
    taskOutcome: recordTask,
    jobAdded: onJobAdded,
    jobMoved(tables, job, stage, out) {
      if (stage === "cancelled") tellCached(tables, job, out);
      if (stage === "removed") onJobRemoved(tables, job);
    },
    nodeChanged: (tables, node) => void tables.changedUse.add(node),
    tick: recordUse,
  },
  dueAt: progressDueAt,
  load: indexLoaded,
};
