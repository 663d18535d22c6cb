// An operator's cancel of a job, a task or an actor.
import { cancelOne, cancelTree } from "../../handlers/cancelling.js";
import type { QuestionOf } from "../../handlers/feature.js";
import { checkGrant } from "../../handlers/questions.js";
import { dismiss } from "../../handlers/senders.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Grants } from "../../protocol/access.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { JobId, ObjectId, TaskId } from "../../protocol/ids.js";
import type { Answers } from "../../protocol/questions.js";
import { show } from "../../protocol/units.js";
import { producerOf } from "../../state/objects.js";
import type { Job } from "../../state/records.js";
import type { InspectTables } from "./state.js";

function* cancelAll(tables: InspectTables, job: Job, why: string, force: boolean, out: StepOutput): Generator<void> {
  const before = tables.nextSerial;
  for (const task of job.tasks) yield void (task.serial < before && cancelOne(tables, task, why, force, out));
}

export function onCancelQuestion(
  tables: InspectTables,
  { id, force, by, isRun }: QuestionOf<"cancel">,
  grants: Grants | null,
  out: StepOutput,
): Answers["cancel"] {
  const object = tables.objects.get(id as ObjectId);
  const task = tables.tasks.get(id as TaskId) ?? (object && producerOf(tables, object));
  const job = task?.spec.job ?? tables.jobs.get(object?.job ?? (id as JobId));
  if (!job && !object) return null;
  checkGrant(grants, "act", job, id);
  const why = ` by ${show(by)}`;
  const run = isRun ? tables.openRecords.get(id) : undefined;
  for (const root of run?.roots.flatMap((each) => tables.tasks.get(each.id) ?? []) ?? [])
    cancelTree(tables, root, why, force, out);
  if (isRun) return run !== undefined;
  if (task) {
    const wasOver = task.state.kind === "finished" && !task.children?.size;
    cancelTree(tables, task, why, force, out);
    return !wasOver;
  }
  if (object || !job || job.phase === "ending") return false;
  const driver = tables.senders.get(job.id);
  if (!driver) {
    // A standing job stays, ready for new work.
    tables.cascades.add(job.id, cancelAll(tables, job, why, force, out));
    return job.unfinished > 0;
  }
  const error: ErrorRecord = { code: "CANCELLED", message: `The job was cancelled${why}.` };
  for (const attempt of force ? job.attempts : [])
    out.order(attempt.node, { type: "stop", attempt: attempt.id, force });
  dismiss(tables, driver, `was cancelled${why}`, error, out);
  return true;
}
