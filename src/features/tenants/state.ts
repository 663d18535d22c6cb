// The tree of tenant queues. Its rows are the queues' settings; all else is worked out from the jobs.
import type { StoredForm } from "../../handlers/feature.js";
import type { Millis } from "../../protocol/ids.js";
import type { QueueStatus } from "../../protocol/status.js";
import type { Acl, PartitionPolicy, QueueProperties, QueueSettings } from "../../protocol/tenants.js";
import { newQuota, queueQuotaOf, type Quota } from "../../state/quotas.js";
import type { Job } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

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
  readonly state: QueueStatus["state"];
  readonly settings: QueueSettings;
  // derived
  parent: Tenant | null;
  children: number;
  quota: QueueQuota;
  /** The quotas of its users and groups that have jobs, by label. */
  readonly trackers: Map<string, Quota>;
  /** Its own properties over those that it inherits. */
  properties: QueueProperties;
  /** Since when it has had more than its max. */
  overSince: Millis | null;
}

/** A queue's own books, by which its jobs find it. */
type QueueQuota = Quota & { tenant?: Tenant };

export class TenantState {
  readonly config = new Table<"config", Config>();
  readonly tenants = new Table<string, Tenant>();
}

export type TenantTables = Tables & TenantState;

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

/** Null without a tenant file. */
export function tenantOf(job: Job): Tenant | null {
  return (queueQuotaOf(job) as QueueQuota | undefined)?.tenant ?? null;
}

function parentQueue(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf(".")));
}

/** From the tenant itself up to the root. */
export function pathToRoot(tenant: Tenant | null | undefined): Tenant[] {
  const line: Tenant[] = [];
  for (let each = tenant; each; each = each.parent) line.push(each);
  return line;
}

/** The queue with this path, or else the closest above it. */
export function nearestTenant(tables: TenantTables, path: string): Tenant | undefined {
  return path ? (tables.tenants.get(path) ?? nearestTenant(tables, parentQueue(path))) : undefined;
}

export function linkTenant(tables: TenantTables, tenant: Tenant): Tenant {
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
  tenant.quota = Object.assign(newQuota(`queue ${id}`, settings.max, settings.maxJobs), { tenant });
  tenant.trackers.clear();
  tenant.children = 0;
  if (parent) parent.children++;
  return tenant;
}

/** The settings of a queue that a rule makes below `parent`. */
export function settingsBelow(parent: Tenant | undefined): QueueSettings {
  return { ...PLAIN_QUEUE, ...pathToRoot(parent).find(({ settings }) => settings.template)?.settings.template };
}

/** Makes the queue, and those above it, if they are missing. */
export function ensureTenant(tables: TenantTables, path: string, state: Tenant["state"], isParent = false): Tenant {
  const known = tables.tenants.get(path);
  if (known) return known;
  const parent = path === "root" ? undefined : ensureTenant(tables, parentQueue(path), state, true);
  const settings = isParent || state !== "dynamic" ? { ...PLAIN_QUEUE, isParent } : settingsBelow(parent);
  return linkTenant(tables, tables.tenants.add(newTenant(path, state, settings)));
}

/** Removes what the file does not have, once it is empty. */
export function pruneTenant(tables: TenantTables, from: Tenant | null): void {
  for (const tenant of pathToRoot(from)) {
    if (tenant.state === "configured" || tenant.children + tenant.quota.members > 0 || !tables.tenants.holds(tenant))
      return;
    tables.tenants.delete(tenant);
    if (tenant.parent) tenant.parent.children--;
  }
}

export type StoredConfig = [serial: number, checksum: string, policy: PartitionPolicy | null];

export const storedConfig: StoredForm<TenantTables, Config, StoredConfig> = {
  store: (row) => [row.serial, row.checksum, row.policy],
  load: (tables, id, [serial, checksum, policy]) => void tables.config.restore({ id, serial, checksum, policy }),
};

export const storedTenant: StoredForm<TenantTables, Tenant, [state: Tenant["state"], settings: QueueSettings]> = {
  store: (row) => [row.state, row.settings],
  load: (tables, id, [state, settings]) => void tables.tenants.restore(newTenant(id, state, settings)),
};
