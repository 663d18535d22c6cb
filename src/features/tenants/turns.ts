// Whose turn it is: down the tree of tenant queues, and then among a queue's jobs.
import TinyQueue from "tinyqueue";
import { byPriority, byShare, dominantShare, type Contender, type JobTurn, type Turns } from "../../scheduler/turns.js";
import { totalCapacityOf } from "../../state/ledger.js";
import type { Job } from "../../state/records.js";
import { tenantOf, type Tenant, type TenantTables } from "./state.js";

interface Branch extends Contender {
  readonly tenant: Tenant;
  readonly parent: Branch | undefined;
  readonly branches: TinyQueue<Branch>;
  readonly jobs: TinyQueue<JobTurn>;
}

/** A priority as the queue's siblings see it. */
export function priorityThrough(tenant: Tenant, priority: number): number {
  const { isPriorityFence, priorityOffset = 0 } = tenant.properties;
  return priorityOffset + (isPriorityFence ? 0 : priority);
}

/** The highest priority of those that still contend in a queue. */
function highestIn({ tenant, jobs, branches }: Branch): number {
  const isSorted = tenant.properties.sortsByPriority !== false;
  const contenders = isSorted ? [jobs.peek(), branches.peek()] : [...jobs.data, ...branches.data];
  return contenders.reduce((most, each) => Math.max(most, each?.priority ?? -Infinity), -Infinity);
}

export class QueueTurns implements Turns {
  private readonly branches = new Map<Tenant, Branch>();
  private readonly capacity: ReadonlyMap<string, number>;
  private readonly root: Branch | undefined;
  private current: { branch: Branch; turn: JobTurn } | undefined;

  /** `starved` jobs would reserve, which under `fifo` they do ahead of older jobs. */
  constructor(
    tables: TenantTables,
    jobs: Iterable<Job>,
    private readonly starved: ReadonlyMap<Job, unknown>,
  ) {
    this.capacity = totalCapacityOf(tables);
    for (const job of jobs) {
      let branch: Branch | undefined = this.branchOf(tenantOf(job) as Tenant);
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

  /** As in YuniKorn, the oldest job goes first unless its queue says otherwise. */
  private rate(turn: JobTurn): JobTurn {
    const { job } = turn;
    const isFair = tenantOf(job)?.properties.sortPolicy === "fair";
    turn.share = isFair
      ? dominantShare(job.own, this.capacity)
      : this.starved.has(job)
        ? -1 / (1 + job.serial)
        : job.serial;
    return turn;
  }

  /** A queue that has no guarantee ranks with those that have just got theirs. */
  private enter(branch: Branch, parent: Branch): void {
    const guaranteed = branch.tenant.settings.guaranteed;
    const hasGuarantee = guaranteed.some(([, amount]) => amount > 0);
    branch.share = hasGuarantee
      ? dominantShare(branch.quota, guaranteed)
      : 1 + dominantShare(branch.quota, this.capacity);
    parent.branches.push(branch);
  }

  private branchOf(tenant: Tenant): Branch {
    const known = this.branches.get(tenant);
    if (known) return known;
    const compare = tenant.properties.sortsByPriority === false ? byShare : byPriority;
    const branch: Branch = {
      tenant,
      parent: tenant.parent ? this.branchOf(tenant.parent) : undefined,
      quota: tenant.quota,
      priority: -Infinity,
      share: 0,
      branches: new TinyQueue<Branch>([], compare),
      jobs: new TinyQueue<JobTurn>([], compare),
    };
    this.branches.set(tenant, branch);
    return branch;
  }
}
