// Backpressure: how much may be on its way to a sender, and how much of Redis a job may take.
import { MIB } from "../protocol/units.js";
import type { Job, Sender } from "./records.js";
import type { Tables } from "./tables.js";

export interface Memory {
  used: number;
  limit: number;
}

/** What each of these may take: a share of Redis's limit, and a number of bytes at most. */
const BUDGETS = {
  topic: [0.02, 64 * MIB],
  replyQueue: [0.02, 256 * MIB],
  cache: [0.1, 512 * MIB],
  emitted: [0.05, 128 * MIB],
  records: [0.05, 32 * MIB],
  filters: [0.03, 32 * MIB],
} as const;

export function budgetOf({ memory }: Tables, what: keyof typeof BUDGETS): number {
  const [share, most] = BUDGETS[what];
  return Math.min(most, share * memory.limit);
}

/** Shares of Redis's limit. Producers' own BullMQ clients stop working at the limit itself, so all of them stay below it. */
const HEAVY_JOB = 0.05;
const PRESSURE_STEPS = [
  ["critical", 0.92],
  ["full", 0.8],
  ["tight", 0.5],
] as const;

type Pressure = "none" | (typeof PRESSURE_STEPS)[number][0];

export function pressureOf({ memory }: Tables): Pressure {
  return PRESSURE_STEPS.find(([, share]) => memory.used > share * memory.limit)?.[0] ?? "none";
}

/** Whether the job is among the causes of any pressure. */
export function isHeavy({ memory }: Tables, job: Job): boolean {
  return job.storedBytes > HEAVY_JOB * memory.limit;
}

/** Whether a deployment's work goes on in a full Redis, since its backlog may be what fills that. */
export function mayDrain({ memory }: Tables, job: Job): boolean {
  return job.owner === "deployment" && job.storedBytes < memory.limit / 2;
}

export function hasCredit({ policy, memory }: Tables, job: Job): boolean {
  return job.argumentBytes < Math.min(policy.jobCredit, memory.limit / 10);
}

export function canRead({ policy, memory }: Tables, sender: Sender): boolean {
  return sender.unreadWeight < Math.min(policy.replyCredit, memory.limit / 50);
}
