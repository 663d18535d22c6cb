// Where tasks wait for their targets, out of the scheduler's sight. A target that frees room looks at few of them.
import Denque from "denque";
import TinyQueue from "tinyqueue";
import type { Task } from "../../state/records.js";
import { actorOf } from "../actors/state.js";
import type { Target, TargetTables } from "./state.js";

/** Parked tasks that need the very same. Only one at a time is let through, and the next follows when it has a node. */
export interface WaitQueue {
  readonly id: string;
  /** Oldest first. One that has ended is skipped when it comes up. */
  readonly tasks: TinyQueue<Task>;
  offered: Task | null;
  /** It waits in one blocked list for each replica that it could take. */
  blockedLists: BlockedList[];
  /** The blocked list that it is the probe of. */
  probeOf: BlockedList | null;
}

/** The wait queues that wait for one target and compete for the same nodes, in the order of their coming. */
export class BlockedList {
  /** The first that was let through. The rest wait until it has a node: room that it cannot use, they could not either. */
  probe: WaitQueue | null = null;
  private readonly members = new Set<WaitQueue>();
  /** A set alone would take ever longer to give its first. */
  private order = new Denque<WaitQueue>();

  constructor(readonly target: Target) {}

  get first(): WaitQueue | undefined {
    while (!this.order.isEmpty() && !this.members.has(this.order.peekFront() as WaitQueue)) this.order.shift();
    return this.order.peekFront();
  }

  add(queue: WaitQueue): void {
    if (this.order.length > 2 * this.members.size + 16) this.order = new Denque([...this.members]);
    this.members.add(queue);
    this.order.push(queue);
  }

  delete(queue: WaitQueue): void {
    this.members.delete(queue);
    if (this.order.peekFront() === queue) this.order.shift();
  }
}

/** Such a call is parked only once it is first in its call queue, since it must not wait behind a later one. */
export function keepsOrder(task: Task): boolean {
  return actorOf(task)?.isPool === false;
}

function waitQueueId(task: Task): string {
  return keepsOrder(task) ? task.id : task.spec.id;
}

export function waitQueueOf(tables: TargetTables, task: Task): WaitQueue | undefined {
  return tables.targetIndex.waitQueues.get(waitQueueId(task));
}

export function enterWaitQueue(tables: TargetTables, task: Task): void {
  const id = waitQueueId(task);
  const { waitQueues, dirtyQueues } = tables.targetIndex;
  let queue = waitQueues.get(id);
  if (!queue) {
    const tasks = new TinyQueue<Task>([], (a, b) => a.serial - b.serial);
    waitQueues.set(id, (queue = { id, tasks, offered: null, blockedLists: [], probeOf: null }));
  }
  queue.tasks.push(task);
  dirtyQueues.add(queue);
}

/** Call when a task that has targets changes its state. */
export function markWaitQueue(tables: TargetTables, task: Task): void {
  const queue = waitQueueOf(tables, task);
  if (queue) tables.targetIndex.dirtyQueues.add(queue);
}

export function headOfWaitQueue({ tasks }: WaitQueue): Task | undefined {
  while (tasks.length > 0 && tasks.peek()?.state.kind !== "parked") tasks.pop();
  return tasks.peek();
}

export function isOffered(task: Task | null): boolean {
  return task?.state.kind === "ready" || task?.state.kind === "queued";
}

export function joinBlockedLists(queue: WaitQueue, { spec }: Task, blockers: readonly Target[]): void {
  const { priority, targeting } = spec.task;
  const key = [spec.callee?.id ?? spec.job.id, spec.shapeKey, priority, targeting?.uses].join(" ");
  queue.blockedLists = blockers.map((target) => {
    const list = target.blockedLists?.get(key) ?? new BlockedList(target);
    (target.blockedLists ??= new Map()).set(key, list);
    list.add(queue);
    return list;
  });
}

export function leaveBlockedLists(tables: TargetTables, queue: WaitQueue): void {
  for (const list of queue.blockedLists.splice(0)) {
    list.delete(queue);
    tables.targetIndex.dirtyTargets.add(list.target);
  }
}
