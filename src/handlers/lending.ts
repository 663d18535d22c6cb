// Gives attempts that have waited in `get` their CPU back, ahead of new work.
import { amountOf, CPU } from "../protocol/resources.js";
import { reclaim } from "../state/ledger.js";
import { NONE } from "../state/lists.js";
import { headroomOf, limitOf } from "../state/quotas.js";
import type { Allocation } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { setAttemptPhase, setInLine } from "../state/tasks.js";
import type { Outbox } from "./outbox.js";

function cpuWantedBy({ lent, bundle, lane }: Allocation): number {
  return lent && !bundle ? amountOf(lane.shape.demand, CPU) : 0;
}

/** Whether an operator or a lowered max has left less than this in all, so that no task's end would help. */
function isOutOfReach({ node, lane }: Allocation, cpu: number): boolean {
  const foreign = node.foreign.reduce((sum, [, amounts]) => sum + amountOf(amounts, CPU), 0);
  return cpu + foreign > (node.capacity.get(CPU) ?? 0) || lane.job.limits.some((quota) => cpu > limitOf(quota, CPU));
}

/** In the order of asking. One that its quota keeps waiting must not keep its node from other tenants meanwhile. */
function lineUpByQuota(tables: Tables): void {
  for (const quota of tables.wantedQuotas) quota.wanted = 0;
  tables.wantedQuotas.clear();
  for (const attempt of tables.resuming) {
    const allocation = attempt.allocation as Allocation;
    const cpu = cpuWantedBy(allocation);
    if (cpu > 0 && isOutOfReach(allocation, cpu)) {
      setInLine(tables, attempt, allocation, false);
      continue;
    }
    const limits = cpu > 0 ? allocation.lane.job.limits : NONE;
    setInLine(
      tables,
      attempt,
      allocation,
      limits.every((quota) => cpu <= headroomOf(quota, CPU, false)),
    );
    for (const quota of limits) {
      quota.wanted += cpu;
      tables.wantedQuotas.add(quota);
    }
  }
}

export function resumeAttempts(tables: Tables, out: Outbox): void {
  if (tables.config.size + tables.nodeSettings.size > 0) lineUpByQuota(tables);
  for (const account of tables.contested) {
    for (const attempt of account.resuming) {
      const allocation = attempt.allocation as Allocation;
      const cpu = cpuWantedBy(allocation);
      if (!reclaim(tables, allocation)) break;
      for (const quota of allocation.lane.job.limits) quota.wanted -= cpu;
      setAttemptPhase(tables, attempt, "started");
      out.order(attempt.node, { type: "resumed", allocation: allocation.id, attempt: attempt.id });
    }
  }
}
