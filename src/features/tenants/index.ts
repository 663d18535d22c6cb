// The tenant file: a tree of queues with quotas, guarantees and ACLs, and the rules that place jobs in them.
import type { Feature } from "../../handlers/feature.js";
import { grantsOf } from "./access.js";
import { attachJob, detachJob, relinkTenants } from "./books.js";
import { onConfig, placeOrReject } from "./handlers.js";
import { checkTenants } from "./invariants.js";
import { preempt } from "./preemption.js";
import { storedConfig, storedTenant, TenantState, type TenantTables } from "./state.js";
import { QueueTurns } from "./turns.js";
import { queueList } from "./views.js";

export const tenants: Feature<TenantState, TenantTables> = {
  name: "tenants",
  needs: [],
  state: () => new TenantState(),
  tables: { config: storedConfig, tenants: storedTenant },
  inputs: { config: onConfig },
  questions: { grants: (tables, { viewer }) => grantsOf(tables, viewer) },
  lists: { queues: queueList },
  hooks: {
    placeJob: placeOrReject,
    jobAdded: attachJob,
    jobMoved(tables, job, stage) {
      if (stage === "removed") detachJob(tables, job);
    },
    turns: (tables, jobs, starved) => (tables.hasQuotas ? new QueueTurns(tables, jobs, starved) : undefined),
    tick: preempt,
  },
  load: relinkTenants,
  check: checkTenants,
};
