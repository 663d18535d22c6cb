// What a feature's row keeps alive in the kernel.
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import type { Job, ObjectRecord, Plan, Task } from "./records.js";
import type { Tables } from "./tables.js";

export interface Claim {
  readonly objects: readonly ObjectRecord[];
  /** The standing job that the row keeps, and is charged to. */
  readonly job?: Job | undefined;
  /** What will call a task later, and so keeps its code. */
  readonly plan?: Plan;
}

export function pin(objects: readonly ObjectRecord[], sign: 1 | -1): void {
  for (const object of objects) object.pins += sign;
}

/** Enters (1) or withdraws (-1) a row's claim. */
export function accountClaim(tables: Tables, { objects, job, plan }: Claim, sign: 1 | -1): void {
  pin(objects, sign);
  if (!job) return;
  job.claims += sign;
  // Its row and its answer's.
  job.storedBytes += sign * 2 * RECORD_WEIGHT;
  if (plan) job.plans[sign === 1 ? "add" : "delete"](plan);
  if (plan || job.claims === 0) tables.dirtyJobs.add(job);
}

/** Of a call that is stored to be made later. */
export function claimOfPlan(plan: Plan & Pick<Task, "inputs" | "refs"> & { job: Job }): Claim {
  return { objects: plan.inputs.concat(plan.refs), job: plan.job, plan };
}
