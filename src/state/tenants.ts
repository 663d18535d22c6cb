// The tree of tenant queues. Its rows are the queues' settings; all else is worked out from the jobs.
import type { Millis } from "../protocol/ids.js";
import type { JobProfile } from "../protocol/messages.js";
import { addAmounts } from "../protocol/resources.js";
import type { QueueStatus } from "../protocol/status.js";
import type { Acl, PartitionPolicy, QueueProperties, QueueSettings, UserLimit } from "../protocol/tenants.js";
import { show } from "../protocol/units.js";
import { newQuota } from "./quotas.js";
import type { Quota } from "./quotas.js";
import type { Job } from "./records.js";
import type { Tables } from "./tables.js";

export interface Config {
  readonly id: "config";
  readonly serial: number;
  readonly checksum: string;
  /** Null if the file does not have this partition, which then drains. */
  readonly policy: PartitionPolicy | null;
}

export interface Tenant {
  /** Its path. */
  readonly id: string;
  state: QueueStatus["state"];
  settings: QueueSettings;
  // derived
  parent: Tenant | null;
  children: number;
  quota: Quota;
  /** The quotas of its users and groups that have jobs, by label. */
  readonly trackers: Map<string, Quota>;
  /** Its own properties over those that it inherits. */
  properties: QueueProperties;
  /** Since when it has had more than its max. */
  overSince: Millis | null;
}

const NOBODY: Acl = { everyone: false, users: [], groups: [] };
const PLAIN_QUEUE: QueueSettings = {
  isParent: false,
  guaranteed: [],
  max: [],
  maxJobs: 0,
  properties: { others: [] },
  submitAcl: NOBODY,
  adminAcl: NOBODY,
  template: null,
  limits: [],
};

export function newTenant(id: string, state: Tenant["state"], settings: QueueSettings): Tenant {
  const { properties } = settings;
  return {
    id,
    state,
    settings,
    parent: null,
    children: 0,
    quota: newQuota(id),
    trackers: new Map(),
    properties,
    overSince: null,
  };
}

function parentQueue(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf(".")));
}

/** From the tenant itself up to the root. */
export function lineage(tenant: Tenant | null | undefined): Tenant[] {
  const line: Tenant[] = [];
  for (let each = tenant; each; each = each.parent) line.push(each);
  return line;
}

/** The queue with this path, or else the closest above it. */
export function nearestTenant(tables: Tables, path: string): Tenant | undefined {
  return path ? (tables.tenants.get(path) ?? nearestTenant(tables, parentQueue(path))) : undefined;
}

function link(tables: Tables, tenant: Tenant): Tenant {
  const { id, settings } = tenant;
  const parent = (tenant.parent = tables.tenants.get(parentQueue(id)) ?? null);
  const { sortPolicy, sortsByPriority, preemptionPolicy, preemptionDelay, quotaPreemptionDelay } =
    parent?.properties ?? {};
  const inherited = { sortPolicy, sortsByPriority, preemptionDelay, quotaPreemptionDelay };
  const own = Object.entries(settings.properties).filter(([, value]) => value !== undefined);
  tenant.properties = {
    ...inherited,
    ...(preemptionPolicy === "disabled" && { preemptionPolicy }),
    ...(Object.fromEntries(own) as unknown as QueueProperties),
  };
  tenant.quota = newQuota(`queue ${id}`, settings.max, settings.maxJobs);
  tenant.trackers.clear();
  tenant.children = 0;
  if (parent) parent.children++;
  return tenant;
}

/** The settings of a queue that a rule makes below `parent`. */
export function settingsBelow(parent: Tenant | undefined): QueueSettings {
  return { ...PLAIN_QUEUE, ...lineage(parent).find(({ settings }) => settings.template)?.settings.template };
}

/** Makes the queue, and those above it, if they are missing. */
export function ensureTenant(tables: Tables, path: string, state: Tenant["state"], isParent = false): Tenant {
  const known = tables.tenants.get(path);
  if (known) return known;
  const parent = path === "root" ? undefined : ensureTenant(tables, parentQueue(path), state, true);
  const settings = isParent || state !== "dynamic" ? { ...PLAIN_QUEUE, isParent } : settingsBelow(parent);
  return link(tables, tables.tenants.add(newTenant(path, state, settings)));
}

/** Removes what the file does not have, once it is empty. */
export function pruneTenant(tables: Tables, from: Tenant | null): void {
  for (const tenant of lineage(from)) {
    if (tenant.state === "configured" || tenant.children + tenant.quota.members > 0 || !tables.tenants.holds(tenant))
      return;
    tables.tenants.delete(tenant);
    if (tenant.parent) tenant.parent.children--;
  }
}

export function userOf({ user = "nobody" }: JobProfile): string {
  return user;
}

export function groupsOf(tables: Tables, profile: JobProfile): string[] {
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
export function attachJob(tables: Tables, job: Job): void {
  const { profile, own } = job;
  if (!tables.config.has("config") || profile.isClerk) return;
  job.tenant = ensureTenant(tables, profile.queue, "draining");
  const line = lineage(job.tenant);
  const trackers = limitsAlong(line, userOf(profile), groupsOf(tables, profile)).map(([{ trackers }, label, limit]) => {
    if (!trackers.has(label)) trackers.set(label, newQuota(label, limit.max, limit.maxJobs));
    return trackers.get(label) as Quota;
  });
  const shared = [...line.map(({ quota }) => quota), ...trackers];
  for (const quota of shared) {
    addAmounts(quota.used, own.used);
    addAmounts(quota.leaving, own.leaving);
    quota.lent += own.lent;
    quota.jobs += Number(countsAsRunning(job));
    quota.members++;
  }
  job.quotas = [own, ...shared];
  job.limits = shared.filter(({ max }) => max.length > 0);
}

/** The job must have nothing left. */
export function detachJob(tables: Tables, job: Job): void {
  for (const quota of job.quotas) {
    quota.jobs -= Number(countsAsRunning(job));
    if (--quota.members === 0) for (const { trackers } of lineage(job.tenant)) trackers.delete(quota.label);
  }
  tables.waitingJobs.delete(job);
  tables.mayAdmit = true;
  pruneTenant(tables, job.tenant);
}

/** Builds the tree and its books anew, after a load or a new file. There must be no reservations. */
export function relinkTenants(tables: Tables): void {
  for (const tenant of [...tables.tenants.values()].sort((a, b) => a.id.length - b.id.length)) link(tables, tenant);
  for (const job of tables.jobs.values()) attachJob(tables, job);
  tables.mayAdmit = tables.hasNewRoom = true;
}

/** Whether its ready tasks may be placed. */
export function mayRun({ phase, isAdmitted, gang }: Job): boolean {
  return phase !== "ending" && isAdmitted && gang?.handle.state.kind !== "pending";
}
