import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { StepOutput } from "./step-output.js";

const KEPT_WARNINGS = 100;

/** Tells a job's driver, and the log, of something that waits. */
export function warnOnce(tables: Tables, job: Job, subject: string, explain: () => string, out: StepOutput): void {
  if (job.warned.size >= KEPT_WARNINGS || job.warned.has(subject)) return;
  tables.jobs.edit(job).warned.add(subject);
  const text = explain();
  out.reply(job, { type: "notice", text });
  out.log("warn", text);
}
