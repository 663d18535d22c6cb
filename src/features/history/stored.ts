import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import { unscoped } from "../../state/scopes.js";
import { need } from "../../state/table.js";
import type { HistoryTables, NameTally, TopicCount } from "./state.js";
import { historyOf, newTally, tallyOf } from "./tallies.js";

export type StoredTopic = [count: number];

export const storedTopic: StoredForm<HistoryTables, TopicCount, StoredTopic> = {
  store: ({ count }) => [count],
  load: (tables, id, [count]) => void tables.topics.restore({ id, count }),
};

type StoredTally = [
  finished: number,
  failed: number,
  millis: Millis,
  after: string[],
  calledBy: string[],
  cached?: number,
  missed?: number,
  cancelled?: number,
];

export const storedTally: StoredForm<HistoryTables, NameTally, StoredTally> = {
  store: (row) => [
    row.finished,
    row.failed,
    row.millis,
    [...row.after],
    [...row.calledBy],
    row.cached,
    row.missed,
    row.cancelled,
  ],
  load(tables, id, [finished, failed, millis, after, calledBy, cached = 0, missed = 0, cancelled = 0]) {
    const [jobId, name] = unscoped(id);
    const job = need(tables.jobs, jobId as JobId, "job");
    const stored = {
      finished,
      failed,
      cancelled,
      cached,
      missed,
      millis,
      after: new Set(after),
      calledBy: new Set(calledBy),
    };
    historyOf(tables, job).tallies.set(name, tables.tallies.restore({ ...newTally(job, name), ...stored }));
  },
};

export function indexLoaded(tables: HistoryTables): void {
  for (const job of tables.jobs.values()) if (job.profile.showsProgress) tables.watchedJobs.add(job);
  for (const { spec, state } of tables.tasks.values())
    if (state.kind !== "finished") tallyOf(tables, spec).unfinished++;
}
