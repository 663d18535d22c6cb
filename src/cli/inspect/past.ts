// Ended jobs and tasks, which only the history has. They come newest first, a partition at a time.
import { hasName, isInQueue } from "../../handlers/views/filters.js";
import { foreignCursor } from "../../http/errors.js";
import type { Recorded } from "../../http/history.js";
import type { Inspector } from "../../http/inspector.js";
import { partitionOf } from "../../protocol/ids.js";
import type { Page } from "../../protocol/views.js";
import type { ListFlags } from "./lists.js";

export type PastRow<Of extends "jobs" | "tasks" = "jobs" | "tasks"> = Recorded<Of> & {
  state: string;
  partition: string;
};

export async function pastPage(
  inspector: Inspector,
  topic: "jobs" | "tasks",
  flags: ListFlags,
  limit: number,
): Promise<Page<PastRow>> {
  const { history, source } = inspector;
  const { job, name, state, node, queue, after } = flags;
  const only = job === undefined ? flags.partition && (await inspector.partition(flags.partition)) : partitionOf(job);
  const partitions = only ? [only] : await source.partitions();
  const [, first = "", cursor] =
    after === undefined ? ["", partitions[0], Infinity] : (/^([\w-]+)\/#(\d+)$/.exec(after) ?? []);
  if (!partitions.includes(first)) throw foreignCursor(after);
  const isWanted = async (event: Recorded<"jobs" | "tasks">): Promise<boolean> =>
    hasName(name, event.name) &&
    (queue === undefined || isInQueue(queue, ("queue" in event ? event : await history.ownerOf(event.job))?.queue));
  const rows: PastRow[] = [];
  for (const partition of partitions.slice(partitions.indexOf(first))) {
    const before = partition === first ? Number(cursor) : Infinity;
    for await (const event of history.before(partition, topic, { job, node, type: state }, null, before)) {
      if (!(await isWanted(event))) continue;
      if (rows.length === limit) return { rows, next: `${partition}/#${event.cursor + 1}` };
      rows.push({ ...event, state: event.type, partition });
    }
  }
  return { rows, next: null };
}
