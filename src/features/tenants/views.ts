import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import { CPU, plainAmounts } from "../../protocol/resources.js";
import type { QueueStatus } from "../../protocol/status.js";
import type { Tenant, TenantTables } from "./state.js";

const SHOWN_AHEAD = 3;

/** By leaf queue, its ready tasks and what they wait behind. */
export function waitingByQueue({ backlog, tenants }: TenantTables): Map<string, QueueStatus["waiting"]> {
  const found = new Map<string, QueueStatus["waiting"]>();
  const busy = [...tenants.values()].filter(({ children, quota }) => children === 0 && quota.used.size > 0);
  for (const { job, ready, queue, shape } of tenants.size > 0 ? backlog : []) {
    const path = job.profile.queue;
    const [resource = CPU] = shape.demand[0] ?? [];
    const useOf = ({ quota }: Tenant): number => quota.used.get(resource) ?? 0;
    const ahead = (): string[] =>
      busy
        .filter((other) => other.id !== path && useOf(other) > 0 && shape.capable.size > 0)
        .sort((a, b) => useOf(b) - useOf(a))
        .slice(0, SHOWN_AHEAD)
        .map(({ id }) => id);
    const { tasks = 0, since = Infinity, behind = ahead() } = found.get(path) ?? {};
    found.set(path, { tasks: tasks + ready, since: Math.min(since, queue.peek()?.since ?? since), behind });
  }
  return found;
}

export function queueStatus(tables: TenantTables, tenant: Tenant, waiting = waitingByQueue(tables)): QueueStatus {
  const { id: path, state, settings, quota } = tenant;
  const { partition } = tables.setup;
  const [guaranteed, max] = [plainAmounts(settings.guaranteed), plainAmounts(settings.max)];
  const used = plainAmounts([...quota.used].filter(([, amount]) => amount > 0));
  return { path, partition, state, guaranteed, max, used, jobs: quota.jobs, waiting: waiting.get(path) ?? null };
}

export const queueList: Lister<TenantTables, Tenant, Rows["queues"]> = {
  items: (tables) => tables.tenants.values(),
  row: (tables, tenant) => queueStatus(tables, tenant),
  facets: (_, { id, state }) => ({ id, name: id, state, queue: id }),
};
