// Whose turn it is among the jobs that may get something.
import TinyQueue from "tinyqueue";
import type { Amounts } from "../protocol/resources.js";
import { totalCapacityOf } from "../state/ledger.js";
import type { Quota } from "../state/quotas.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";

/** One scheduling pass. After each `next`, call `done`. */
export interface Turns {
  next(): Job | undefined;
  /** With `again`, the job may get more in this pass. */
  done(again: boolean): void;
}

export interface Contender {
  priority: number;
  /** Lower goes first. */
  share: number;
  readonly quota: Quota;
}

export interface JobTurn extends Contender {
  readonly job: Job;
}

export function dominantShare({ used }: Quota, against: Iterable<Amounts[number]>): number {
  let most = 0;
  for (const [name, amount] of against) if (amount > 0) most = Math.max(most, (used.get(name) ?? 0) / amount);
  return most;
}

/** Equals take turns. */
export function byShare(a: Contender, b: Contender): number {
  return a.share - b.share || a.quota.turn - b.quota.turn;
}

export function byPriority(a: Contender, b: Contender): number {
  return b.priority - a.priority || byShare(a, b);
}

/** By priority, and then the job that has the least of the cluster. */
export class FairTurns implements Turns {
  private readonly waiting = new TinyQueue<JobTurn>([], byPriority);
  private current: Job | undefined;

  constructor(
    private readonly tables: Tables,
    jobs: Iterable<Job>,
  ) {
    for (const job of jobs) this.enter(job);
  }

  next(): Job | undefined {
    return (this.current = this.waiting.pop()?.job);
  }

  done(again: boolean): void {
    if (again && this.current) this.enter(this.current);
  }

  private enter(job: Job): void {
    const share = dominantShare(job.own, totalCapacityOf(this.tables));
    this.waiting.push({ job, quota: job.own, priority: job.profile.priority, share });
  }
}
