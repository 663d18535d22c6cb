import TinyQueue from "tinyqueue";
import type { Allocation, Job, Node, Ready, Shape } from "./records.js";
import { FIRST_PATIENCE } from "./reservations.js";
import type { Reserver } from "./reservations.js";
import { leaveShape } from "./shapes.js";
import type { Tables } from "./tables.js";
import { mayRun } from "./tenants.js";

/** Negative if `a` goes first. */
export function compareReady(a: Ready, b: Ready): number {
  return b.task.spec.task.priority - a.task.spec.task.priority || b.rank - a.rank || a.task.serial - b.task.serial;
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
export interface Lane extends Reserver {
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

export function laneFor(job: Job, shape: Shape): Lane {
  let lane = job.lanes.get(shape);
  if (!lane) {
    lane = {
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
    job.lanes.set(shape, lane);
    shape.lanes++;
  }
  return lane;
}

export function closeLaneIfIdle(tables: Tables, lane: Lane): void {
  if (lane.ready > 0 || lane.allocations > 0) return;
  lane.job.lanes.delete(lane.shape);
  leaveShape(tables, lane.shape);
}

/** When the node has room, the task goes ahead of others. */
export function prefer(entry: Ready, node: Node): void {
  const { lane } = entry;
  let queue = lane.near.get(node);
  if (!queue) lane.near.set(node, (queue = new ReadyQueue()));
  queue.push(entry, lane.ready);
}

export function enqueue(tables: Tables, entry: Ready, near: Iterable<Node>): void {
  const { lane } = entry;
  lane.queue.push(entry, ++lane.ready);
  for (const node of near) prefer(entry, node);
  if (mayRun(lane.job)) tables.backlog.add(lane);
}

/** Call when what kept the job from running is over. */
export function openLanes(tables: Tables, job: Job): void {
  for (const lane of job.lanes.values()) if (lane.ready > 0 && mayRun(job)) tables.backlog.add(lane);
}

export function dequeue(tables: Tables, { lane }: Ready): void {
  if (--lane.ready > 0) return;
  lane.queue = new ReadyQueue();
  lane.near.clear();
  tables.backlog.delete(lane);
  closeLaneIfIdle(tables, lane);
}
