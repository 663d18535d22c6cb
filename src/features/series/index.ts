// The load of the last hour, day and week, by node and by tenant queue. Nothing is scheduled from it.
import type { Feature } from "../../handlers/feature.js";
import { count, FAILED, FINISHED, readSeries, sample, STARTED, WAITED } from "./sampling.js";
import { SeriesState, storedBucket, type SeriesTables } from "./state.js";

export const series: Feature<SeriesState, SeriesTables> = {
  name: "series",
  needs: [],
  state: () => new SeriesState(),
  tables: { buckets: storedBucket },
  questions: { series: readSeries },
  hooks: {
    taskMoved(tables, task, from) {
      if (task.state.kind !== "assigned" || from.kind !== "ready") return;
      count(tables, task, task.state.attempt, STARTED);
      count(tables, task, task.state.attempt, WAITED, Math.round(tables.now - from.since));
    },
    taskOutcome(tables, task, { type, attempt }) {
      if (type !== "retrying" && type !== "cancelled")
        count(tables, task, attempt, type === "failed" ? FAILED : FINISHED);
      return false;
    },
    tick: sample,
  },
};
