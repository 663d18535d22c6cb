// What there is to say of a task or an object: why it waits, and who holds it.
import type { QuestionOf } from "../../handlers/feature.js";
import { lossOf } from "../../handlers/locals.js";
import { checkGrant } from "../../handlers/questions.js";
import type { Grants } from "../../protocol/access.js";
import { describeMiss } from "../../protocol/cache.js";
import type { ObjectId, TaskId } from "../../protocol/ids.js";
import { plainAmounts } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { stackOf } from "../../protocol/values/thrown.js";
import { describePlacement, type Explanation } from "../../protocol/views.js";
import { firstFew } from "../../state/lists.js";
import { canonical, errorOf, isSettled, namedBy, producerOf } from "../../state/objects.js";
import type { Holder, ObjectRecord, Task } from "../../state/records.js";
import { unscoped } from "../../state/scopes.js";
import { objectRow, taskRow } from "../../state/views.js";
import { missOf } from "../cache/views.js";
import { previewOfObject } from "../runs/previews.js";
import { inputOf } from "../runs/privacy.js";
import { runView } from "../workflows/views.js";
import { rootCause } from "./causes.js";
import type { InspectTables } from "./state.js";

const SEARCHED = 5000;
const SHOWN = 20;

/** Only a count is kept of what names an object, so those are looked for among a few rows. */
function holdersOf(tables: InspectTables, object: ObjectRecord): string[] {
  const name = (holder: Holder): string =>
    holder.kind === "job" ? `the driver of job ${holder.id}` : `running task ${holder.task.id}`;
  const job = tables.jobs.get(object.job);
  const names = (objects: readonly ObjectRecord[]): boolean => objects.length <= SEARCHED && objects.includes(object);
  const pins = [
    ...firstFew(job?.tasks ?? [], SEARCHED).flatMap(({ id, inputs, refs, outputs }) =>
      names(outputs) ? "the task that makes it" : names(inputs) || names(refs) ? `the arguments of task ${id}` : [],
    ),
    ...firstFew(job?.objects ?? [], SEARCHED).flatMap(({ id, state }) => (names(namedBy(state)) ? `object ${id}` : [])),
    ...firstFew(tables.names.values(), SEARCHED).flatMap((kept) =>
      kept.object === object ? `the kept name ${show(unscoped(kept.id)[1])}` : [],
    ),
    ...(tables.entryOfTask.get(object.creator as TaskId)?.objects.includes(object) ? ["the cache"] : []),
    ...firstFew(tables.tickets.values(), SEARCHED).flatMap(({ id, result }) =>
      result === object ? `the key ${show(unscoped(id)[1])}` : [],
    ),
  ].slice(0, SHOWN);
  const holders = [...object.holders.map(name), ...object.watches.map(({ holder }) => `a get of ${name(holder)}`)];
  const others = object.pins - pins.length + Math.max(0, holders.length - SHOWN);
  return [
    ...holders.slice(0, SHOWN),
    ...(object.keyed
      ? [object.keyed.owner ? `its key, which belongs to task ${object.keyed.owner}` : "its key, until its job ends"]
      : []),
    ...pins,
    ...(others > 0 ? [others === 1 ? "another task, object or name" : `${others} more tasks, objects or names`] : []),
  ];
}

/** In a standing job only a run's record knows what may be shown. */
function isShown({ jobs }: InspectTables, object: ObjectRecord): boolean {
  const job = jobs.get(object.job);
  return job?.owner === "driver" && !job.isPrivate;
}

/** Its attempts are in the history, which the tables do not have. */
function explain(
  tables: InspectTables,
  task: Task | undefined,
  object: ObjectRecord | undefined,
  grants: Grants | null,
): Explanation {
  const subject = (task ?? object) as Task | ObjectRecord;
  const attempt = task?.state.kind === "assigned" ? task.state.attempt : undefined;
  const end = object && canonical(object);
  const error = end && (errorOf(end) ?? lossOf(tables, end));
  const run = tables.runOfTask.get(subject.id as TaskId) ?? tables.journals.get(subject.id);
  const missed = missOf(tables, subject.id);
  const { demand = [], labels = [], retries = 0 } = task?.spec.task ?? {};
  return {
    id: subject.id,
    job: task?.spec.job.id ?? (object as ObjectRecord).job,
    task: task ? { ...taskRow(task), needs: plainAmounts(demand), labels: Object.fromEntries(labels), retries } : null,
    object: object
      ? {
          ...objectRow(object),
          heldBy: holdersOf(tables, object),
          aliasOf: end === object ? null : (end?.id ?? null),
          error: error ? { code: error.code, message: error.message, stack: stackOf(error) } : null,
        }
      : null,
    ...(task && { input: inputOf(tables, task) }),
    ...(end && isSettled(end) && !error && isShown(tables, end) && { result: previewOfObject(end) }),
    ...(run && { run: runView(tables, run) }),
    ...(missed && { cache: describeMiss(missed) }),
    ...rootCause(tables, subject, grants),
    placement: attempt?.sent ? describePlacement(attempt.node.profile.name, attempt.sent.why) : null,
    attempts: [],
  };
}

export function onExplain(
  tables: InspectTables,
  { id }: QuestionOf<"explain">,
  grants: Grants | null,
): Explanation | null {
  const object = tables.objects.get(id as ObjectId);
  const row = tables.tasks.get(id as TaskId) ?? (object && producerOf(tables, object));
  const task = row?.state.kind === "finished" ? undefined : row;
  if (!task && !object) return null;
  checkGrant(grants, "see", task?.spec.job ?? tables.jobs.get((object as ObjectRecord).job), id);
  return explain(tables, task, object, grants);
}
