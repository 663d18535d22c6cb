// Follows what a task waits for to the root cause, and says who holds an object.
import { may } from "../../protocol/access.js";
import type { Grants } from "../../protocol/access.js";
import { plainAmounts } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { describePlacement } from "../../protocol/views.js";
import type { Explanation, Reason } from "../../protocol/views.js";
import { firstFew } from "../../scheduler/locality.js";
import { firstInLine, servingLife } from "../../state/actors.js";
import type { Member } from "../../state/actors.js";
import { unscoped } from "../../state/durable.js";
import { isPlaced } from "../../state/groups.js";
import { canonical, isSettled, namedBy } from "../../state/objects.js";
import type { Holder, ObjectRecord, Task } from "../../state/records.js";
import { Tables } from "../../state/tables.js";
import { producerOf } from "../cancelling.js";
import { lossOf } from "../locals.js";
import { errorOf } from "../tickets.js";
import { reasonFor, reasonOfGroup } from "./reasons.js";
import { objectRow, ownerOf, taskRow } from "./rows.js";

/** Objects and tasks that one explanation looks at. */
const BUDGET = 200_000;
const SEARCHED = 5000;
const SHOWN = 20;

type Budget = { left: number };

/** The first object that something which needs all of these is still waiting for. */
function firstUnsettled(objects: Iterable<ObjectRecord>, budget: Budget): ObjectRecord | undefined {
  for (let among: Iterable<ObjectRecord> | undefined = objects; among;) {
    let found: ObjectRecord | undefined;
    for (const object of among)
      if (budget.left-- < 0 || (!isSettled(canonical(object)) && (found = canonical(object)))) break;
    if (found?.state.kind !== "list") return found;
    among = found.state.members;
  }
  return undefined;
}

function awaitedBy(tables: Tables, task: Task, budget: Budget): Task | ObjectRecord | undefined {
  const { state, spec } = task;
  if (state.kind === "waiting") return firstUnsettled(task.inputs, budget);
  if (state.kind === "assigned" && state.attempt.phase === "blocked")
    return firstUnsettled(
      firstFew(state.attempt.watches ?? [], SEARCHED).map(({ object }) => object),
      budget,
    );
  if (state.kind !== "queued" || !spec.actor) return undefined;
  const { members } = spec.actor;
  if (!members.some((member) => servingLife(tables, member))) return tables.tasks.get((members[0] as Member).id);
  const first = firstInLine(task);
  return first !== task && first?.state.kind !== "queued" && first?.state.kind !== "finished" ? first : undefined;
}

function trace(
  tables: Tables,
  from: Task | ObjectRecord,
  grants: Grants | null,
): Pick<Explanation, "through" | "reason"> {
  const budget = { left: BUDGET };
  const seen = new Set<Task>();
  const end = (reason: Reason | null): ReturnType<typeof trace> => {
    const all = [...seen].filter((task) => task !== from);
    const shown = all.length > SHOWN ? [...all.slice(0, SHOWN / 2), ...all.slice(-SHOWN / 2)] : all;
    return { through: shown.map(({ id, spec }) => ({ id, name: spec.task.name })), reason };
  };
  for (let at: Task | ObjectRecord | undefined = from; ;) {
    if (at?.kind === "object") {
      const object: ObjectRecord | undefined = firstUnsettled([at], budget);
      const group = object && tables.groups.get(object.id);
      if (group) return end(isPlaced(group) ? null : reasonOfGroup(tables, group));
      if (object?.state.kind === "uploading")
        return end({
          kind: "upload",
          text: `Its driver is still uploading object ${object.id}.`,
          remedy: "If that lasts, see that the driver runs and that S3 is up.",
        });
      at = object && producerOf(tables, object);
    }
    if (!at || at.state.kind === "finished") return end(null);
    if (!may(grants, "see", ownerOf(at.spec.job)))
      return end({ kind: "hidden", text: "It waits for a task of another tenant.", remedy: "Ask an administrator." });
    if (seen.has(at))
      return end({
        kind: "ancestor",
        text: `It waits for task ${at.id}, which waits for it.`,
        remedy: "Cancel one of them.",
      });
    seen.add(at);
    if (budget.left < 0)
      return end({ kind: "running", text: "The chain of inputs goes on.", remedy: `Explain ${at.id} for the rest.` });
    const next: Task | ObjectRecord | undefined = awaitedBy(tables, at, budget);
    if (!next) return end(reasonFor(tables, at));
    at = next;
  }
}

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
    ...(others > 0 ? [`${others} more tasks, objects or names`] : []),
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
          error: error ? { code: error.code, message: error.message } : null,
        }
      : null,
    ...trace(tables, subject, grants),
    placement: attempt?.placed ? describePlacement(attempt.node.profile.name, attempt.placed) : null,
    attempts: [],
  };
}
