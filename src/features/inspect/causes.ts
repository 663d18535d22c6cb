// Follows what a task waits for to the root cause.
import { may, type Grants } from "../../protocol/access.js";
import type { Explanation, Reason, ReasonKind } from "../../protocol/views.js";
import { isPlaced } from "../../state/handles.js";
import { firstFew } from "../../state/lists.js";
import { canonical, isSettled, producerOf } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { ownerOf } from "../../state/views.js";
import { firstCallOf } from "../actors/call-queues.js";
import { actorOf, servingLife, type Member } from "../actors/state.js";
import { serialBlocker } from "../serial/state.js";
import { because, reasonFor, reasonOfGroup } from "./reasons.js";
import type { InspectTables } from "./state.js";

/** Objects and tasks that one explanation looks at for a cause, and then for a graver one. */
const BUDGET = 200_000;
const FURTHER_BUDGET = 2000;
const SEARCHED_WATCHES = 5000;
const SHOWN = 20;

/** How much a cause needs an operator. The kinds that are not here count as 2. */
const GRAVITY: Partial<Record<ReasonKind, number>> = { running: 0, busy: 1, locality: 1, "no-node": 3, ancestor: 3 };

type Budget = { left: number };
type Waiter = Task | ObjectRecord;
type Cause = Pick<Explanation, "through" | "reason">;

function* unsettled(objects: Iterable<ObjectRecord>, budget: Budget): Generator<ObjectRecord> {
  for (const object of objects) {
    if (budget.left-- < 0) return;
    if (!isSettled(canonical(object))) yield canonical(object);
  }
}

function* awaitedByObject(tables: InspectTables, object: ObjectRecord, budget: Budget): Generator<Waiter | undefined> {
  if (object.state.kind === "list") yield* unsettled(object.state.members, budget);
  else if (object.state.kind !== "uploading" && !tables.groups.has(object.id)) yield producerOf(tables, object);
}

function* awaitedByTask(tables: InspectTables, task: Task, budget: Budget): Generator<Waiter | undefined> {
  const { state } = task;
  if (state.kind === "waiting") {
    yield* unsettled(task.inputs, budget);
    // One that simply runs says less than this task's own reason does.
    const before = serialBlocker(tables, task) ?? tables.batchQueues.get(task.spec)?.first;
    const isRunning = before?.state.kind === "assigned" && before.state.attempt.phase !== "blocked";
    if (before && before !== task && !isRunning && !tables.batchOf.has(task)) yield before;
    return;
  }
  const waits = state.kind === "delayed" && tables.runOfTask.get(task.id)?.waits;
  if (waits && waits.mail.length === 0) return yield* unsettled(waits.objects, budget);
  if (state.kind === "assigned" && state.attempt.phase === "blocked") {
    const watched = firstFew(state.attempt.watches ?? [], SEARCHED_WATCHES).map(({ object }) => object);
    return yield* unsettled(watched, budget);
  }
  const { members } = actorOf(task) ?? {};
  if (state.kind !== "queued" || !members) return;
  if (!members.some((member) => servingLife(tables, member))) return yield tables.tasks.get((members[0] as Member).id);
  const first = firstCallOf(task);
  if (first !== task && first?.state.kind !== "queued") yield first;
}

/** Of one that waits for no other task or object. */
function ownReason(tables: InspectTables, at: Waiter, budget: Budget): Reason | null {
  if (at.kind !== "object")
    return budget.left < 0
      ? because("running", "The chain of inputs goes on.", `Explain ${at.id} for the rest.`)
      : reasonFor(tables, at);
  const group = tables.groups.get(at.id);
  if (group) return isPlaced(group) ? null : reasonOfGroup(tables, group);
  if (at.state.kind !== "uploading") return null;
  const text = `Its driver is still uploading object ${at.id}.`;
  return because("upload", text, "If that lasts, see that the driver runs and that S3 is up.");
}

/** Depth first. At each reason, `path` has the tasks that lead to it. */
function* reasonsBehind(
  tables: InspectTables,
  from: Waiter,
  grants: Grants | null,
  path: Set<Task>,
  budget: Budget,
): Generator<Reason | null> {
  const seen = new Set<Task>();
  const stack: { at: Waiter; awaited: Iterator<Waiter | undefined, undefined>; isRoot: boolean }[] = [];
  for (let at: Waiter | undefined = from; ;) {
    if (at?.kind === "object") stack.push({ at, awaited: awaitedByObject(tables, at, budget), isRoot: true });
    else if (at && !may(grants, "see", ownerOf(at.spec.job)))
      yield because("hidden", "It waits for a task of another tenant.", "Ask an administrator.");
    else if (at && path.has(at))
      yield because("ancestor", `It waits for task ${at.id}, which waits for it.`, "Cancel one of them.");
    else if (at && !seen.has(at)) {
      seen.add(at);
      path.add(at);
      stack.push({ at, awaited: awaitedByTask(tables, at, budget), isRoot: true });
    }
    const top = stack.at(-1);
    if (!top) return;
    at = top.awaited.next().value;
    if (at?.state.kind === "finished") at = undefined;
    if (at) {
      top.isRoot = false;
      continue;
    }
    if (top.isRoot) yield ownReason(tables, top.at, budget);
    if (budget.left < 0) return;
    if (top.at.kind !== "object") path.delete(top.at);
    stack.pop();
  }
}

/** An input that runs will end by itself, so one that cannot start says more. */
export function rootCause(tables: InspectTables, from: Waiter, grants: Grants | null): Cause {
  const [path, budget] = [new Set<Task>(), { left: BUDGET }];
  let [cause, gravest]: [Cause, number] = [{ through: [], reason: null }, -Infinity];
  const start = from.kind === "object" ? canonical(from) : from;
  if (start.kind === "object" ? isSettled(start) : start.state.kind === "finished") return cause;
  for (const reason of reasonsBehind(tables, start, grants, path, budget)) {
    const gravity = reason ? (GRAVITY[reason.kind] ?? 2) : -1;
    budget.left = Math.min(budget.left, FURTHER_BUDGET);
    if (gravity <= gravest) continue;
    const all = [...path].filter((task) => task !== from);
    const shown = all.length > SHOWN ? [...all.slice(0, SHOWN / 2), ...all.slice(-SHOWN / 2)] : all;
    [cause, gravest] = [{ through: shown.map(({ id, spec }) => ({ id, name: spec.task.name })), reason }, gravity];
  }
  return cause;
}
