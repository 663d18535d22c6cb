// Which values must not be shown: those of tasks that opt out, those with a node's secret, and whatever may come from them.
import type { Task } from "../../state/records.js";
import { previewOfInput } from "./previews.js";
import { recordOf, type RunTables } from "./state.js";

export const HIDDEN = "<not recorded>";

/** Nobody can tell where such a value goes, so the rest of its run is hidden, or of its driver's job. */
export function noteSecret(tables: RunTables, task: Task): void {
  const [record, { job }] = [recordOf(tables, task), task.spec];
  if (record && !record.hasSecret) tables.openRecords.edit(record).hasSecret = true;
  if ((!record || job.owner === "driver") && !job.isPrivate) tables.jobs.edit(job).isPrivate = true;
}

/** Whether its arguments are not even kept. Those that a run is given from outside cannot have a node's secret. */
export function isHidden(tables: RunTables, task: Task): boolean {
  const [record, { job, task: spec }] = [recordOf(tables, task), task.spec];
  if (spec.record === false) return true;
  return record && job.owner !== "driver" ? record.hasSecret && task.parent !== null : job.isPrivate;
}

export function inputOf(tables: RunTables, task: Task, most?: number): string {
  const readsSecret = task.inputs.length > 0 && recordOf(tables, task)?.hasSecret;
  return readsSecret || isHidden(tables, task) ? HIDDEN : previewOfInput(task, most);
}
