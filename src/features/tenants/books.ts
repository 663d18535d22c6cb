// Charges jobs to their queues, users and groups.
import type { JobProfile } from "../../protocol/messages.js";
import { addAmounts } from "../../protocol/resources.js";
import type { UserLimit } from "../../protocol/tenants.js";
import { show } from "../../protocol/units.js";
import { DEFAULT_NODE_ORDER } from "../../state/policy.js";
import { newQuota, type Quota } from "../../state/quotas.js";
import type { Job } from "../../state/records.js";
import { userOf } from "../../state/scopes.js";
import {
  ensureTenant,
  pathToRoot,
  linkTenant,
  pruneTenant,
  tenantOf,
  type Tenant,
  type TenantTables,
} from "./state.js";

export function groupsOf(tables: TenantTables, profile: JobProfile): string[] {
  const fromOs = tables.config.get("config")?.policy?.usesOsGroups ? profile.osGroups : undefined;
  return profile.groups ?? fromOs ?? [userOf(profile)];
}

/** The limits that apply to a user in these queues. It counts under one group: the first, from below, that has a limit. */
export function limitsAlong(line: Tenant[], user: string, groups: string[]): [Tenant, label: string, UserLimit][] {
  const offered = ({ settings }: Tenant): string[] =>
    settings.limits.flatMap((limit) => limit.groups).filter((name) => groups.includes(name) || name === "*");
  const [group] = groups.length > 0 ? line.flatMap(offered) : [];
  return line.flatMap((tenant) => {
    const { limits } = tenant.settings;
    const forUser = limits.find(({ users }) => users.includes(user)) ?? limits.find(({ users }) => users.includes("*"));
    const forGroup = limits.find((limit) => group !== undefined && limit.groups.includes(group));
    const found: [Tenant, string, UserLimit][] = [];
    if (forUser) found.push([tenant, `user ${show(user)} in queue ${tenant.id}`, forUser]);
    if (forGroup) found.push([tenant, `group ${show(group)} in queue ${tenant.id}`, forGroup]);
    return found;
  });
}

export function countsAsRunning({ owner, isAdmitted }: Job): boolean {
  return owner === "driver" && isAdmitted;
}

/** Charges a job's queues, user and group with it and with all that it has. */
export function attachJob(tables: TenantTables, job: Job): void {
  const { profile, own } = job;
  if (!tables.config.has("config") || profile.isControlOnly) return;
  const line = pathToRoot(ensureTenant(tables, profile.queue, "draining"));
  const trackers = limitsAlong(line, userOf(profile), groupsOf(tables, profile)).map(([{ trackers }, label, limit]) => {
    if (!trackers.has(label)) trackers.set(label, newQuota(label, limit.max, limit.maxJobs));
    return trackers.get(label) as Quota;
  });
  const shared = [...line.map(({ quota }) => quota), ...trackers];
  for (const quota of shared) {
    addAmounts(quota.used, own.used);
    addAmounts(quota.leaving, own.leaving);
    addAmounts(quota.lasting, own.lasting);
    quota.lent += own.lent;
    quota.jobs += Number(countsAsRunning(job));
    quota.members++;
  }
  job.quotas = [own, ...shared];
  job.limits = shared.filter(({ max }) => max.length > 0);
}

/** The job must have nothing left. */
export function detachJob(tables: TenantTables, job: Job): void {
  for (const quota of job.quotas) {
    quota.jobs -= Number(countsAsRunning(job));
    if (--quota.members === 0) for (const { trackers } of pathToRoot(tenantOf(job))) trackers.delete(quota.label);
  }
  pruneTenant(tables, tenantOf(job));
}

/** Builds the tree and its books anew, after a load or a new file. There must be no reservations. */
export function relinkTenants(tables: TenantTables): void {
  for (const tenant of [...tables.tenants.values()].sort((a, b) => a.id.length - b.id.length))
    linkTenant(tables, tenant);
  for (const job of tables.jobs.values()) attachJob(tables, job);
  const config = tables.config.get("config");
  tables.hasQuotas = config !== undefined;
  tables.nodeOrder = config?.policy ?? DEFAULT_NODE_ORDER;
  tables.mayAdmit = tables.hasNewRoom = true;
}
