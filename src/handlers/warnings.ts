import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { Outbox } from "./outbox.js";

const KEPT_WARNINGS = 100;

/** Tells a job's driver, and the log, of something that waits. */
export function warnOnce(tables: Tables, job: Job, subject: string, explain: () => string, out: Outbox): void {
  if (job.warned.size >= KEPT_WARNINGS || job.warned.has(subject)) return;
  job.warned.add(subject);
  tables.jobs.touch(job);
  const text = explain();
  out.reply(job, { type: "notice", text });
  out.event("warn", text);
}
