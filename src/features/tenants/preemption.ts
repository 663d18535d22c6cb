// Applies what victims.ts decides. A victim is stopped as by a cancel, and runs again without being charged a retry.
import type { StepOutput } from "../../handlers/step-output.js";
import { show } from "../../protocol/units.js";
import { markPreempted } from "../../state/ledger.js";
import { NONE } from "../../state/lists.js";
import type { Allocation } from "../../state/records.js";
import { reserve, unreserve } from "../../state/reservations.js";
import type { TenantTables } from "./state.js";
import { decidePreemptions } from "./victims.js";

function stopVictims(tables: TenantTables, victims: Allocation[], why: string, out: StepOutput): void {
  for (const allocation of victims) {
    const { node, taskSet } = allocation;
    markPreempted(tables, allocation);
    for (const attempt of node.attempts)
      if (attempt.allocation === allocation)
        out.order(node, { type: "stop", attempt: attempt.id, force: false, isPreempted: true });
    out.log("info", `Job ${show(taskSet.job.profile.name)} is preempted on node ${show(node.profile.name)}: ${why}.`);
  }
}

export function preempt(tables: TenantTables, out: StepOutput): void {
  const policy = tables.config.get("config")?.policy;
  if (!policy) return;
  for (const tenant of policy.quotaPreemption ? tables.tenants.values() : NONE) {
    const { max, used } = tenant.quota;
    const isOver = max.some(([name, amount]) => (used.get(name) ?? 0) > amount);
    tenant.overSince = isOver ? (tenant.overSince ?? tables.now) : null;
  }
  for (const decision of decidePreemptions(tables, policy)) {
    const { kind, reservation } = decision;
    if (decision.kind === "preempt") stopVictims(tables, decision.victims, decision.why, out);
    if (reservation && kind === "unreserve") unreserve(tables, [reservation]);
    else if (reservation) reserve(tables, reservation);
  }
}
