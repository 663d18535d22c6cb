// Each caller's calls wait for their actor in a queue of their own, which keeps them in order.
import TinyQueue from "tinyqueue";
import type { Task, TaskState } from "../../state/records.js";
import { setTaskState } from "../../state/tasks.js";
import { actorOf, type Actor, type ActorTables, type CallQueue } from "./state.js";

function bySerial(a: Task, b: Task): number {
  return a.serial - b.serial;
}

function callQueueOf(actor: Actor, task: Task): CallQueue {
  const caller = task.caller ?? "";
  let queue = actor.callQueues.get(caller);
  if (!queue) actor.callQueues.set(caller, (queue = { caller, calls: new TinyQueue([], bySerial) }));
  return queue;
}

/** Gives a call its place before it has its inputs, so that later ones wait for it. A pool keeps no order. */
export function enqueueCall(task: Task): void {
  const actor = actorOf(task);
  if (actor && !actor.isPool) callQueueOf(actor, task).calls.push(task);
}

/** The first in the queue of the call's caller, whatever its state. */
export function firstCallOf(task: Task): Task | undefined {
  return actorOf(task)
    ?.callQueues.get(task.caller ?? "")
    ?.calls.peek();
}

/** A call has its inputs or has ended, so its queue may be able to move. */
function markCallQueue(tables: ActorTables, task: Task): void {
  const actor = actorOf(task);
  if (!actor) return;
  const queue = callQueueOf(actor, task);
  if (actor.isPool && task.state.kind === "queued") queue.calls.push(task);
  actor.open.add(queue);
  tables.dirtyActors.add(actor);
}

/** The queue's first call, if that can go. */
export function nextCallIn(actor: Actor, queue: CallQueue): Task | undefined {
  while (queue.calls.peek()?.state.kind === "finished") queue.calls.pop();
  const head = queue.calls.peek();
  if (!head) actor.callQueues.delete(queue.caller);
  return head?.state.kind === "queued" ? head : undefined;
}

const QUEUED: TaskState = { kind: "queued" };

/** For a task that has its inputs. False if it is no actor's call. */
export function offerCall(tables: ActorTables, task: Task): boolean {
  if (!task.spec.task.method) return false;
  tables.offered++;
  setTaskState(tables, task, QUEUED);
  markCallQueue(tables, task);
  return true;
}

export function onCallMoved(tables: ActorTables, task: Task, from: TaskState): void {
  if (!task.spec.callee) return;
  // Its node has handed it back.
  if (from.kind === "assigned" && task.state.kind === "waiting") enqueueCall(task);
  if (from.kind !== "assigned" && task.state.kind === "finished") markCallQueue(tables, task);
}
