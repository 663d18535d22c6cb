import TinyQueue from "tinyqueue";
import { FIRST_PATIENCE } from "./policy.js";
import type { Allocation, Job, Node, Ready, Shape } from "./records.js";
import type { Reserver } from "./reservations.js";
import { leaveShape } from "./shapes.js";
import type { Tables } from "./tables.js";

/** Negative if `a` goes first. */
export function compareReady(a: Ready, b: Ready): number {
  return b.task.spec.task.priority - a.task.spec.task.priority || b.rank - a.rank || a.task.serial - b.task.serial;
}

export function outranks(a: Ready | undefined, b: Ready): boolean {
  return a !== undefined && a.task.spec.task.priority > b.task.spec.task.priority;
}

function isCurrent(entry: Ready): boolean {
  return entry.task.state === entry;
}

/** Ready tasks, best first. One that leaves that state is not searched for, but skipped when it comes up. */
export class ReadyQueue {
  private heap = new TinyQueue<Ready>([], compareReady);

  /** An upper bound of its tasks. */
  get length(): number {
    return this.heap.length;
  }

  push(entry: Ready, current: number): void {
    if (this.heap.length > 2 * current + 64) this.heap = new TinyQueue(this.heap.data.filter(isCurrent), compareReady);
    this.heap.push(entry);
  }

  peek(): Ready | undefined {
    for (let top = this.heap.peek(); top; this.heap.pop(), top = this.heap.peek()) if (isCurrent(top)) return top;
    return undefined;
  }

  /** A few of the best, roughly in order. */
  firstFew(count: number): Ready[] {
    return this.heap.data.slice(0, count).filter(isCurrent).sort(compareReady);
  }

  pop(): void {
    this.heap.pop();
  }
}

/** One job's work of one shape: its ready tasks, and the allocations that they may queue behind. */
export interface TaskSet extends Reserver {
  readonly job: Job;
  readonly shape: Shape;
  ready: number;
  queue: ReadyQueue;
  /** The same tasks again, by the nodes that hold their large inputs. */
  readonly near: Map<Node, ReadyQueue>;
  allocations: number;
  /** Allocations that may have room in their queue. */
  readonly open: Set<Allocation>;
}

export function taskSetFor(job: Job, shape: Shape): TaskSet {
  let taskSet = job.taskSets.get(shape);
  if (!taskSet) {
    taskSet = {
      job,
      shape,
      ready: 0,
      queue: new ReadyQueue(),
      near: new Map(),
      allocations: 0,
      open: new Set(),
      reservations: new Set(),
      servedAt: -Infinity,
      patience: FIRST_PATIENCE,
    };
    job.taskSets.set(shape, taskSet);
    shape.taskSets++;
  }
  return taskSet;
}

export function closeTaskSetIfIdle(tables: Tables, taskSet: TaskSet): void {
  if (taskSet.ready > 0 || taskSet.allocations > 0) return;
  taskSet.job.taskSets.delete(taskSet.shape);
  leaveShape(tables, taskSet.shape);
}

/** When the node has room, the task goes ahead of others. */
export function prefer(entry: Ready, node: Node): void {
  const { taskSet } = entry;
  let queue = taskSet.near.get(node);
  if (!queue) taskSet.near.set(node, (queue = new ReadyQueue()));
  queue.push(entry, taskSet.ready);
}

export function enqueue(tables: Tables, entry: Ready, near: Iterable<Node>): void {
  const { taskSet } = entry;
  taskSet.queue.push(entry, ++taskSet.ready);
  for (const node of near) prefer(entry, node);
  if (mayRun(taskSet.job)) tables.backlog.add(taskSet);
}

/** Call when what kept the job from running is over. */
export function openTaskSets(tables: Tables, job: Job): void {
  for (const taskSet of job.taskSets.values()) if (taskSet.ready > 0 && mayRun(job)) tables.backlog.add(taskSet);
}

export function dequeue(tables: Tables, { taskSet }: Ready): void {
  if (--taskSet.ready > 0) return;
  taskSet.queue = new ReadyQueue();
  taskSet.near.clear();
  tables.backlog.delete(taskSet);
  closeTaskSetIfIdle(tables, taskSet);
}

/** Whether its ready tasks may be placed. */
export function mayRun({ phase, isAdmitted, barrier }: Job): boolean {
  return phase !== "ending" && isAdmitted && barrier?.state.kind !== "pending";
}

/** Drops lingering tasks from the front: their timers put them back. */
export function headOf(tables: Tables, { queue }: TaskSet): Ready | undefined {
  for (let head = queue.peek(); head; queue.pop(), head = queue.peek()) {
    if (head.linger === null || head.linger <= tables.now) return head;
  }
  return undefined;
}
