// Keeps track of which errors somebody has seen, so that a job can report the others when it ends.
import type { ErrorRecord } from "../protocol/errors.js";
import type { FailureId, JobId } from "../protocol/ids.js";
import { clip } from "../protocol/units.js";
import { canonical, isSettled } from "../state/objects.js";
import type { Failure, ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";

/** At least one object must then fail with it. */
export function newFailure(
  tables: Tables,
  job: JobId,
  error: ErrorRecord,
  observed = error.code === "CANCELLED",
): Failure {
  if (!observed)
    tables.hooks.record(tables, "errors", { type: "error", job, code: error.code, message: clip(error.message, 1000) });
  return tables.failures.add({ id: tables.mint<FailureId>(), job, error, observed, objects: 0 });
}

export function observe(tables: Tables, failure: Failure): void {
  if (!failure.observed) tables.failures.edit(failure).observed = true;
}

/** Whoever wanted this object has failed for another reason, as when two promises of `Promise.all` reject. */
export function excuse(tables: Tables, object: ObjectRecord): void {
  if (!tables.objects.holds(object)) return;
  const end = canonical(object);
  if (end.state.kind === "failed") return observe(tables, end.state.failure);
  if (!isSettled(end) && !end.excused) tables.objects.edit(end).excused = true;
}
