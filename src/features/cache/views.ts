import type { Lister } from "../../handlers/listers.js";
import type { CacheRow } from "../../protocol/cache.js";
import type { TaskId } from "../../protocol/ids.js";
import { unscoped } from "../../state/scopes.js";
import type { CacheTables, Entry } from "./state.js";

export const cacheList: Lister<CacheTables, Entry, CacheRow> = {
  items: ({ cache }) => cache.values(),
  row(_, { id, call, size, made, used }) {
    const { task = "", name = "", missed = "" } = call ?? {};
    return { id: task, name, queue: unscoped(id)[0], size: size?.bytes ?? 0, made, used, missed };
  },
  facets(_, { id, call, size }) {
    const [queue] = unscoped(id);
    return call && size ? { id: call.task, name: call.name, queue, owner: { queue, user: call.user } } : undefined;
  },
};

/** Why a task runs or has run, as far as the tables know. */
export function missOf(tables: CacheTables, id: TaskId): string | undefined {
  const task = tables.tasks.get(id);
  return (task && tables.misses.get(task)) ?? tables.entryOfTask.get(id)?.call?.missed;
}
