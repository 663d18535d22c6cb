// What there is to say of a task or an object: why it waits, and who holds it.
import type { Grants } from "../../protocol/access.js";
import { plainAmounts } from "../../protocol/resources.js";
import { stackOf } from "../../protocol/thrown.js";
import { show } from "../../protocol/units.js";
import { describePlacement } from "../../protocol/views.js";
import type { Explanation } from "../../protocol/views.js";
import { unscoped } from "../../state/durable.js";
import { firstFew } from "../../state/lists.js";
import { canonical, namedBy } from "../../state/objects.js";
import type { Holder, ObjectRecord, Task } from "../../state/records.js";
import { Tables } from "../../state/tables.js";
import { lossOf } from "../locals.js";
import { errorOf } from "../tickets.js";
import { rootCause } from "./causes.js";
import { objectRow, taskRow } from "./rows.js";

const SEARCHED = 5000;
const SHOWN = 20;

/** Only a count is kept of what names an object, so those are looked for among a few rows. */
function holdersOf(tables: Tables, object: ObjectRecord): string[] {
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
    ...firstFew(tables.tickets.values(), SEARCHED).flatMap(({ id, result }) =>
      result === object ? `the key ${show(unscoped(id)[1])}` : [],
    ),
  ].slice(0, SHOWN);
  const holders = [...object.holders.map(name), ...object.watches.map(({ holder }) => `a get of ${name(holder)}`)];
  const others = object.pins - pins.length + Math.max(0, holders.length - SHOWN);
  return [
    ...holders.slice(0, SHOWN),
    ...(object.keyed ? ["its key, until its job ends"] : []),
    ...pins,
    ...(others > 0 ? [others === 1 ? "another task, object or name" : `${others} more tasks, objects or names`] : []),
  ];
}

/** Its attempts are in the history, which the tables do not have. */
export function explain(
  tables: Tables,
  task: Task | undefined,
  object: ObjectRecord | undefined,
  grants: Grants | null,
): Explanation {
  const subject = (task ?? object) as Task | ObjectRecord;
  const attempt = task?.state.kind === "assigned" ? task.state.attempt : undefined;
  const end = object && canonical(object);
  const error = end && (errorOf(end) ?? lossOf(tables, end));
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
    ...rootCause(tables, subject, grants),
    placement: attempt?.placed ? describePlacement(attempt.node.profile.name, attempt.placed) : null,
    attempts: [],
  };
}
