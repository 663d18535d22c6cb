// What a job is charged to besides nodes: its tenant queue and those above, and its user and group in each.
import { CPU, type Amounts } from "../protocol/resources.js";
import { NONE } from "./lists.js";
import type { Job } from "./records.js";
import type { TaskSet } from "./task-sets.js";

export interface Books {
  readonly used: Map<string, number>;
  /** The part of `used` that has been preempted. */
  readonly leaving: Map<string, number>;
  /** What reservations keep from other work. */
  readonly held: Map<string, number>;
  /** The CPU that waiting attempts have given back, and will want again. */
  lent: number;
  /** The part of `used` that does not end by itself: actors, bundles, work outside heddle, and what waiting tasks keep. */
  readonly lasting: Map<string, number>;
}

export function newBooks(): Books {
  return { used: new Map(), leaving: new Map(), held: new Map(), lent: 0, lasting: new Map() };
}

/** Whether no task computes on its CPUs, so that waiting for room would be in vain. */
export function isOnlyLasting({ used, lasting }: Books): boolean {
  return (used.get(CPU) ?? 0) === (lasting.get(CPU) ?? 0);
}

export interface Quota extends Books {
  /** Completes "… is limited to", such as `user "ann" in queue root.ml`. */
  readonly label: string;
  readonly max: Amounts;
  /** 0 for no limit. */
  readonly maxJobs: number;
  /** Drivers' jobs that are admitted, and all jobs that are charged to it. */
  jobs: number;
  members: number;
  /** The CPU that attempts want back now, ahead of new work. */
  wanted: number;
  /** When it last got an allocation, as a serial, so that equals take turns. */
  turn: number;
}

export function newQuota(label: string, max: Amounts = NONE, maxJobs = 0): Quota {
  return { label, max, maxJobs, ...newBooks(), jobs: 0, members: 0, wanted: 0, turn: 0 };
}

export function limitOf({ max }: Quota, resource: string): number {
  return max.find(([name]) => name === resource)?.[1] ?? Infinity;
}

/** What is left under its max for new work, reservations aside. What `isLasting` may not have a CPU that is only lent. */
export function headroomOf(quota: Quota, name: string, isLasting: boolean): number {
  const promised = name !== CPU ? 0 : isLasting ? quota.lent : quota.wanted;
  return limitOf(quota, name) - (quota.used.get(name) ?? 0) - promised;
}

export function allows(quota: Quota, demand: Amounts, isLasting: boolean, despiteReservations = false): boolean {
  return demand.every(
    ([name, amount]) =>
      amount + (despiteReservations ? 0 : (quota.held.get(name) ?? 0)) <= headroomOf(quota, name, isLasting),
  );
}

/** Work in a bundle is paid for already. */
export function hasHeadroom({ job, shape }: TaskSet, despiteReservations = false): boolean {
  if (job.limits.length === 0 || shape.bundles) return true;
  return job.limits.every((quota) => allows(quota, shape.demand, shape.isLasting, despiteReservations));
}

export function fitsNow(taskSet: TaskSet): boolean {
  return taskSet.shape.roomy.size > 0 && hasHeadroom(taskSet);
}

export function isReserved({ held }: Books): boolean {
  return [...held.values()].some(Boolean);
}

/** A quota that could not take the demand even if it were empty. */
export function tooSmallFor(quotas: readonly Quota[], demand: Amounts): Quota | undefined {
  return quotas.find((quota) => demand.some(([name, amount]) => amount > limitOf(quota, name)));
}

/** Whether it would fit some node and its quotas, if those were empty. */
export function couldFit({ job, shape }: TaskSet): boolean {
  return shape.capable.size > 0 && (shape.bundles !== null || !tooSmallFor(job.limits, shape.demand));
}

/** Whether it would take the demand once the tasks that now compute have ended. */
export function allowsEventually(quota: Quota, demand: Amounts): boolean {
  return demand.every(([name, amount]) => amount <= limitOf(quota, name) - (quota.lasting.get(name) ?? 0));
}

/** Whether it has more than a lowered max, or what it has is wanted back. */
export function isOverdrawn(quota: Quota): boolean {
  return quota.max.some(([name]) => headroomOf(quota, name, false) < 0);
}

/** That of the job's own tenant queue. */
export function queueQuotaOf({ quotas }: Job): Quota | undefined {
  return quotas[1];
}
