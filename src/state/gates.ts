// Where tasks wait for their targets, out of the scheduler's sight. A target that frees room looks at few of them.
import Denque from "denque";
import TinyQueue from "tinyqueue";
import type { Task } from "./records.js";
import type { Tables } from "./tables.js";
import type { Target } from "./targets.js";

/** Parked tasks that need the very same. Only one at a time is let through, and the next follows when it has a node. */
export interface Gate {
  readonly id: string;
  /** Oldest first. One that has ended is skipped when it comes up. */
  readonly tasks: TinyQueue<Task>;
  front: Task | null;
  /** It waits in one lot for each replica that it could take. */
  lots: Lot[];
  /** The lot that has sent its front ahead. */
  scoutOf: Lot | null;
}

/** The gates that wait for one target and compete for the same nodes, in the order of their coming. */
export class Lot {
  /** The rest wait until this one has a node: room that it cannot use, they could not either. */
  scout: Gate | null = null;
  private readonly members = new Set<Gate>();
  /** A set alone would take ever longer to give its first. */
  private order = new Denque<Gate>();

  constructor(readonly target: Target) {}

  get first(): Gate | undefined {
    while (!this.order.isEmpty() && !this.members.has(this.order.peekFront() as Gate)) this.order.shift();
    return this.order.peekFront();
  }

  add(gate: Gate): void {
    if (this.order.length > 2 * this.members.size + 16) this.order = new Denque([...this.members]);
    this.members.add(gate);
    this.order.push(gate);
  }

  delete(gate: Gate): void {
    this.members.delete(gate);
    if (this.order.peekFront() === gate) this.order.shift();
  }
}

/** Such a call is parked only once it is first in its line, since it must not wait behind a later one. */
export function keepsOrder({ spec }: Task): boolean {
  return spec.actor !== undefined && !spec.actor.isPool;
}

function gateId(task: Task): string {
  return keepsOrder(task) ? task.id : task.spec.id;
}

export function gateOf(tables: Tables, task: Task): Gate | undefined {
  return tables.fleet.gates.get(gateId(task));
}

export function enterGate(tables: Tables, task: Task): void {
  const id = gateId(task);
  const { gates, stirredGates } = tables.fleet;
  let gate = gates.get(id);
  if (!gate) {
    const tasks = new TinyQueue<Task>([], (a, b) => a.serial - b.serial);
    gates.set(id, (gate = { id, tasks, front: null, lots: [], scoutOf: null }));
  }
  gate.tasks.push(task);
  stirredGates.add(gate);
}

/** Call when a task that has targets changes its state. */
export function stirGate(tables: Tables, task: Task): void {
  const gate = gateOf(tables, task);
  if (gate) tables.fleet.stirredGates.add(gate);
  if (task.spec.task.targeting?.sweep) tables.fleet.mayOffer = true;
}

export function headOfGate({ tasks }: Gate): Task | undefined {
  while (tasks.length > 0 && tasks.peek()?.state.kind !== "parked") tasks.pop();
  return tasks.peek();
}

export function isOffered(task: Task | null): boolean {
  return task?.state.kind === "ready" || task?.state.kind === "queued";
}

export function joinLots(gate: Gate, { spec }: Task, blockers: readonly Target[]): void {
  const { priority, targeting } = spec.task;
  const key = [spec.actor?.id ?? spec.job.id, spec.shapeKey, priority, targeting?.uses].join(" ");
  gate.lots = blockers.map((target) => {
    const lot = target.lots?.get(key) ?? new Lot(target);
    (target.lots ??= new Map()).set(key, lot);
    lot.add(gate);
    return lot;
  });
}

export function leaveLots(tables: Tables, gate: Gate): void {
  for (const lot of gate.lots.splice(0)) {
    lot.delete(gate);
    tables.fleet.stirred.add(lot.target);
  }
}
