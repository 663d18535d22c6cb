// What a driver is told of its job's tasks.
import type { StepOutput } from "../../handlers/step-output.js";
import { counted } from "../../protocol/format.js";
import type { Millis } from "../../protocol/ids.js";
import { canRead } from "../../state/credit.js";
import type { Job } from "../../state/records.js";
import type { HistoryTables } from "./state.js";
import { historyOf, progressOf } from "./tallies.js";

const INTERVAL: Millis = 500;

export function progressDueAt({ watchedJobs, progressTold }: HistoryTables): Millis {
  return watchedJobs.size > 0 ? progressTold.at + INTERVAL : Infinity;
}

export function tellProgress(tables: HistoryTables, out: StepOutput): void {
  if (tables.now < progressDueAt(tables)) return;
  tables.progressTold.at = tables.now;
  for (const job of tables.watchedJobs) {
    const driver = tables.senders.get(job.id);
    if (driver && canRead(tables, driver)) out.reply(job, { type: "progress", progress: progressOf(tables, job) });
  }
}

export function tellCached(tables: HistoryTables, job: Job, out: StepOutput): void {
  const tallies = [...historyOf(tables, job).tallies.values()];
  const cached = tallies.reduce((sum, each) => sum + each.cached, 0);
  const all = tallies.reduce((sum, each) => sum + each.missed, cached);
  if (all > 0)
    out.reply(job, { type: "notice", text: `${cached} of ${counted(all, "call")} with a cache came from it.` });
}
