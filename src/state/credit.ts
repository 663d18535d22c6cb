// Backpressure: how much may be on its way to a sender, and how much of Redis a job may take.
import type { Job, Sender } from "./records.js";
import type { Tables } from "./tables.js";

/** Shares of Redis's `maxmemory`. BullMQ stops working at the limit itself, so all of them stay below it. */
const HEAVY_JOB = 0.05;
const PRESSURE_STEPS = [
  ["critical", 0.92],
  ["full", 0.8],
  ["tight", 0.5],
] as const;

export type Pressure = "none" | (typeof PRESSURE_STEPS)[number][0];

export function pressureOf({ memory }: Tables): Pressure {
  return PRESSURE_STEPS.find(([, share]) => memory.used > share * memory.limit)?.[0] ?? "none";
}

/** Whether the job is among the causes of any pressure. */
export function isHeavy({ memory }: Tables, job: Job): boolean {
  return job.storedBytes > HEAVY_JOB * memory.limit;
}

export function hasCredit({ policy, memory }: Tables, job: Job): boolean {
  return job.argumentBytes < Math.min(policy.jobCredit, memory.limit / 10);
}

export function canRead({ policy, memory }: Tables, sender: Sender): boolean {
  return sender.unreadWeight < Math.min(policy.replyCredit, memory.limit / 50);
}
