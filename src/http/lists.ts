// A page of what the holders have now, or of the history.
import type { Topic } from "../protocol/events.js";
import type { Millis } from "../protocol/ids.js";
import type { Filter, ListName, Page, Rows } from "../protocol/views.js";
import { foreignCursor } from "./errors.js";
import type { EventFilter, Recorded } from "./history.js";
import type { Inspector, Who } from "./inspector.js";

/** A filter that matches little gets a short page after this long. */
const PATIENCE: Millis = 400;

interface Paging {
  partition?: string | undefined;
  limit: number;
}

/** Goes through the partitions in turn, unless one is named or the filter's job is in one. */
export async function listPage<Name extends ListName>(
  inspector: Inspector,
  list: Name,
  options: Filter & Paging & { after?: string | undefined },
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
  const deadline = performance.now() + PATIENCE;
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
