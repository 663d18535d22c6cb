// Parks tasks whose targets are full, and lets them through to the scheduler as those have room.
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import type { Targeting } from "../../protocol/targets.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { nodesNear } from "../../scheduler/locality.js";
import { NONE } from "../../state/lists.js";
import type { Node, Task, TaskState } from "../../state/records.js";
import { offerTask, setTaskState } from "../../state/tasks.js";
import { enqueueCall, firstCallOf, offerCall } from "../actors/call-queues.js";
import { fitOf } from "./fit.js";
import { explainStuck } from "./problems.js";
import type { Target, TargetTables } from "./state.js";
import {
  enterWaitQueue,
  headOfWaitQueue,
  isOffered,
  joinBlockedLists,
  keepsOrder,
  leaveBlockedLists,
  markWaitQueue,
  waitQueueOf,
  type BlockedList,
  type WaitQueue,
} from "./wait-queues.js";

const PARKED: TaskState = { kind: "parked" };

/** Has it wait for its targets. An actor's call keeps its place in its call queue. */
function park(tables: TargetTables, task: Task): void {
  if (task.state.kind === "queued") enqueueCall(task);
  setTaskState(tables, task, PARKED);
  enterWaitQueue(tables, task);
}

function letThrough(tables: TargetTables, task: Task, near: Iterable<Node>): void {
  if (!offerCall(tables, task)) offerTask(tables, task, near);
}

/** A sweep's run is made only when it has room, and an ordered call is parked only when it is next. */
export function parkIfTargeted(tables: TargetTables, task: Task): boolean {
  const { targeting } = task.spec.task;
  if (!targeting || targeting.sweep || keepsOrder(task)) return false;
  park(tables, task);
  return true;
}

/** If its targets have filled up since it was let through, it goes back to waiting. */
export function parkIfFull(tables: TargetTables, task: Task, out: StepOutput): boolean {
  const { targeting } = task.spec.task;
  if (!targeting || targeting.sweep || "taken" in fitOf(tables, task)) return false;
  out.weight += RECORD_WEIGHT;
  park(tables, task);
  return true;
}

export function onTaskMoved(tables: TargetTables, task: Task, from: TaskState): void {
  const isHandedBack = from.kind === "assigned" && task.state.kind === "waiting" && keepsOrder(task);
  const first = isHandedBack ? firstCallOf(task) : undefined;
  const queue = first && waitQueueOf(tables, first);
  if (queue) {
    // The call that was first leaves its wait queue, or it would keep room that it cannot use.
    queue.offered = null;
    markWaitQueue(tables, first);
    if (first.state.kind === "parked") offerCall(tables, first);
  }
  if (task.spec.task.targeting) markWaitQueue(tables, task);
}

export function advanceWaitQueue(tables: TargetTables, queue: WaitQueue, out: StepOutput): void {
  const { targetIndex } = tables;
  if (isOffered(queue.offered)) return;
  if (queue.probeOf) {
    queue.probeOf.probe = null;
    targetIndex.dirtyTargets.add(queue.probeOf.target);
  }
  queue.offered = queue.probeOf = null;
  const task = headOfWaitQueue(queue);
  if (!task) {
    leaveBlockedLists(tables, queue);
    if (targetIndex.waitQueues.get(queue.id) === queue) targetIndex.waitQueues.delete(queue.id);
  }
  if (!task || queue.blockedLists.length > 0) return;
  const fit = fitOf(tables, task);
  if ("taken" in fit) {
    queue.offered = queue.tasks.pop() ?? null;
    return letThrough(tables, task, nodesNear(tables, task));
  }
  joinBlockedLists(queue, task, fit.blockers);
  const { job, task: spec } = task.spec;
  const cause = explainStuck(tables, spec.targeting as Targeting);
  if (cause) warnOnce(tables, job, cause, () => `${subjectOf(spec)} is waiting: ${cause}`, out);
}

function sendProbe(tables: TargetTables, list: BlockedList, out: StepOutput): void {
  for (let queue = list.first; queue && !list.probe; queue = list.first) {
    const task = headOfWaitQueue(queue);
    const fit = task && fitOf(tables, task);
    const isStillBlocked = fit && "blockers" in fit && fit.blockers.includes(list.target);
    // It keeps its place here, and its other blocked lists still name what they wait for.
    if (isStillBlocked) return;
    leaveBlockedLists(tables, queue);
    advanceWaitQueue(tables, queue, out);
    if (!queue.offered) continue;
    list.probe = queue;
    queue.probeOf = list;
  }
}

/** Call when the target may have room. */
export function wakeBlockedLists(tables: TargetTables, target: Target, out: StepOutput): void {
  for (const [key, list] of target.blockedLists ?? NONE) {
    sendProbe(tables, list, out);
    if (!list.first && !list.probe) target.blockedLists?.delete(key);
  }
  if (target.blockedLists?.size === 0) target.blockedLists = null;
}
