// A page of what the leaders have now, or of the history.
import { hasName, isInQueue } from "../../features/inspect/filters.js";
import type { Topic } from "../../protocol/events.js";
import { type Millis, partitionOf } from "../../protocol/ids.js";
import { type ListName, LISTS, type Rows } from "../../protocol/lists.js";
import { type Filter, LONGEST_PAGE, type Page, type PastRow, type Recorded } from "../../protocol/views.js";
import { foreignCursor } from "../errors.js";
import { viewJob } from "./by-id.js";
import type { EventFilter } from "./history.js";
import type { Inspector, Who } from "./inspector.js";

/** A filter that matches little gets a short page after this long. */
const TIMEOUT: Millis = 400;

interface Paging {
  partition?: string | undefined;
  limit: number;
}

export type ListQuery = Filter & Paging & { after?: string | undefined };

/** Goes through the partitions in turn, unless one is named or the filter's job is in one. */
export async function listPage<Name extends ListName>(
  inspector: Inspector,
  list: Name,
  options: ListQuery,
  who: Who,
): Promise<Page<Rows[Name]>> {
  const { partition: named, limit, after: cursor, job, name, state, node, queue } = options;
  const only =
    job === undefined ? named && (await inspector.partition(named)) : await inspector.partitionOf(job, "job");
  const partitions = only ? [only] : await inspector.source.partitions();
  const [, first, inner] = /^([\w-]+)\/(.*)$/s.exec(cursor ?? `${partitions[0]}/`) ?? [];
  let [index, after] = [partitions.indexOf(first ?? ""), inner || null];
  if (index < 0) throw foreignCursor(cursor);
  if (job !== undefined) await inspector.checkJob(job, who);
  const filter = { job, name, state, node, queue };
  const rows: Rows[Name][] = [];
  const deadline = performance.now() + TIMEOUT;
  do {
    const question = { op: "list", list, filter, limit: limit - rows.length, after } as const;
    const page = await inspector.ask(partitions[index] as string, question, who);
    rows.push(...(page.rows as Rows[Name][]));
    after = page.next;
    if (after === null) index++;
  } while (index < partitions.length && rows.length < limit && performance.now() < deadline);
  return { rows, next: index < partitions.length ? `${partitions[index]}/${after ?? ""}` : null };
}

/** A topic's events, newest first. */
export async function historyPage<Of extends Topic>(
  inspector: Inspector,
  topic: Of,
  options: EventFilter & Paging & { before?: number | undefined },
  who: Who,
): Promise<Page<Recorded<Of>>> {
  const partition = await inspector.partitionOfEvents(options, who);
  const grants = await inspector.grantsOf(partition, who);
  const rows: Recorded<Of>[] = [];
  for await (const event of inspector.history.before(partition, topic, options, grants, options.before))
    if (rows.push(event) === options.limit) return { rows, next: `${event.cursor}` };
  return { rows, next: null };
}

/** Ended jobs or tasks, which only the history has. They come newest first, a partition at a time. */
async function pastPage(inspector: Inspector, topic: "jobs" | "tasks", query: ListQuery): Promise<Page<PastRow>> {
  const { history, source } = inspector;
  const { job, name, state, node, queue, after, limit } = query;
  const only = job === undefined ? query.partition && (await inspector.partition(query.partition)) : partitionOf(job);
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

/** It goes on past short pages. A row comes once, though the leader starts again if the cursor's row has gone. */
async function fullPage(inspector: Inspector, list: ListName, query: ListQuery): Promise<Page<object>> {
  const rows = new Map<unknown, object>();
  let { after } = query;
  do {
    const limit = Math.min(LONGEST_PAGE, query.limit - rows.size);
    const page = await listPage(inspector, list, { ...query, after, limit }, null);
    for (const row of page.rows) rows.set("id" in row ? row.id : row, row);
    after = page.next ?? undefined;
  } while (after !== undefined && rows.size < query.limit);
  return { rows: [...rows.values()], next: after ?? null };
}

/** For an administrator who can wait: as many rows as the limit says, from the history if the state is a past one. */
export async function gatherRows(inspector: Inspector, list: ListName, query: ListQuery): Promise<Page<object>> {
  const { job, state = "" } = query;
  const page = LISTS[list].past?.states.includes(state)
    ? await pastPage(inspector, list as "jobs" | "tasks", query)
    : await fullPage(inspector, list, query);
  // A mistyped id must not pass for a job that has nothing.
  if (job !== undefined && page.rows.length === 0 && !(await inspector.history.lastOfJob(job)))
    await viewJob(inspector, job, null);
  return page;
}
