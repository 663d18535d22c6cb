// Whose turn it is: down the tree of tenant queues, and then among a queue's jobs.
import TinyQueue from "tinyqueue";
import type { Amounts } from "../protocol/resources.js";
import { totalCapacityOf } from "../state/ledger.js";
import { NONE } from "../state/lists.js";
import { newQuota } from "../state/quotas.js";
import type { Quota } from "../state/quotas.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { Tenant } from "../state/tenants.js";

interface Contender {
  priority: number;
  /** Lower goes first. */
  share: number;
  readonly quota: Quota;
}

interface JobTurn extends Contender {
  readonly job: Job;
}

interface Branch extends Contender {
  readonly tenant: Tenant | null;
  readonly parent: Branch | undefined;
  readonly branches: TinyQueue<Branch>;
  readonly jobs: TinyQueue<JobTurn>;
}

function dominant({ used }: Quota, against: Iterable<Amounts[number]>): number {
  let most = 0;
  for (const [name, amount] of against) if (amount > 0) most = Math.max(most, (used.get(name) ?? 0) / amount);
  return most;
}

/** A priority as the queue's siblings see it. */
export function priorityThrough(tenant: Tenant | null, priority: number): number {
  const { isPriorityFence, priorityOffset = 0 } = tenant?.properties ?? {};
  return priorityOffset + (isPriorityFence ? 0 : priority);
}

/** The highest priority of those that still contend in a queue. */
function highestIn({ tenant, jobs, branches }: Branch): number {
  const isSorted = tenant?.properties.sortsByPriority !== false;
  const contenders = isSorted ? [jobs.peek(), branches.peek()] : [...jobs.data, ...branches.data];
  return contenders.reduce((most, each) => Math.max(most, each?.priority ?? -Infinity), -Infinity);
}

/** One scheduling pass over the jobs that may get something. After each `next`, call `done`. */
export class Turns {
  private readonly branches = new Map<Tenant | null, Branch>();
  private readonly capacity: ReadonlyMap<string, number>;
  private readonly root: Branch | undefined;
  private current: { branch: Branch; turn: JobTurn } | undefined;

  /** `starved` jobs would reserve, which under `fifo` they do ahead of older jobs. */
  constructor(
    tables: Tables,
    jobs: Iterable<Job>,
    private readonly starved: ReadonlyMap<Job, unknown>,
  ) {
    this.capacity = totalCapacityOf(tables);
    for (const job of jobs) {
      let branch: Branch | undefined = this.branchOf(job.tenant);
      branch.jobs.push(this.rate({ job, quota: job.own, priority: job.profile.priority, share: 0 }));
      for (let { priority } = job.profile; branch; branch = branch.parent) {
        priority = priorityThrough(branch.tenant, priority);
        branch.priority = Math.max(branch.priority, priority);
      }
    }
    for (const branch of this.branches.values()) {
      if (branch.parent) this.enter(branch, branch.parent);
      else this.root = branch;
    }
  }

  next(): Job | undefined {
    let branch = this.root;
    while (branch && branch.jobs.length === 0) branch = branch.branches.pop();
    const turn = branch?.jobs.pop();
    this.current = branch && turn && { branch, turn };
    return turn?.job;
  }

  /** With `again`, the job may get more in this pass. */
  done(again: boolean): void {
    if (!this.current) return;
    if (again) this.current.branch.jobs.push(this.rate(this.current.turn));
    for (let { branch } = this.current; branch.parent; branch = branch.parent) {
      if (branch.jobs.length + branch.branches.length === 0) continue;
      branch.priority = priorityThrough(branch.tenant, highestIn(branch));
      this.enter(branch, branch.parent);
    }
  }

  /** Without a tenant file, jobs share fairly. With one, the default is YuniKorn's. */
  private rate(turn: JobTurn): JobTurn {
    const { job } = turn;
    const isFair = !job.tenant || job.tenant.properties.sortPolicy === "fair";
    turn.share = isFair ? dominant(job.own, this.capacity) : this.starved.has(job) ? -1 / (1 + job.serial) : job.serial;
    return turn;
  }

  /** A queue that has no guarantee ranks with those that have just got theirs. */
  private enter(branch: Branch, parent: Branch): void {
    const guaranteed = branch.tenant?.settings.guaranteed ?? NONE;
    const hasGuarantee = guaranteed.some(([, amount]) => amount > 0);
    branch.share = hasGuarantee ? dominant(branch.quota, guaranteed) : 1 + dominant(branch.quota, this.capacity);
    parent.branches.push(branch);
  }

  private branchOf(tenant: Tenant | null): Branch {
    const known = this.branches.get(tenant);
    if (known) return known;
    const weight = tenant?.properties.sortsByPriority === false ? 0 : 1;
    const compare = (a: Contender, b: Contender): number =>
      weight * (b.priority - a.priority) || a.share - b.share || a.quota.turn - b.quota.turn;
    const branch: Branch = {
      tenant,
      parent: tenant?.parent ? this.branchOf(tenant.parent) : undefined,
      quota: tenant?.quota ?? NO_QUOTA,
      priority: -Infinity,
      share: 0,
      branches: new TinyQueue<Branch>([], compare),
      jobs: new TinyQueue<JobTurn>([], compare),
    };
    this.branches.set(tenant, branch);
    return branch;
  }
}

const NO_QUOTA = newQuota("the open queue");
