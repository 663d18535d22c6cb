// Pages of the tables. Each looks at a bounded number of rows, and starts from an index where the filter has one.
import { handlerIn } from "../../handlers/feature-set.js";
import type { QuestionOf } from "../../handlers/feature.js";
import type { Facets } from "../../handlers/listers.js";
import { checkGrant } from "../../handlers/questions.js";
import { may, type Grants } from "../../protocol/access.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import type { ListName, Rows } from "../../protocol/lists.js";
import type { Filter, Page } from "../../protocol/views.js";
import { ownerOf } from "../../state/views.js";
import type { Target } from "../targets/state.js";
import { hasName, isInQueue } from "./filters.js";
import type { InspectTables } from "./state.js";

const LOOKED_AT = 5000;
/** An iterator keeps every row alive that its table has had since. */
const BOOKMARK_LIFE: Millis = 3000;
const MOST_BOOKMARKS = 64;

function matcher(list: ListName, filter: Filter, grants: Grants | null): (facets: Facets) => boolean {
  const { job, state, node, queue, name } = filter;
  return (facets) =>
    (state === undefined || facets.state === state) &&
    (job === undefined || facets.job?.id === job) &&
    (node === undefined || facets.nodes?.includes(node) === true) &&
    isInQueue(queue, facets.queue ?? facets.job?.profile.queue) &&
    [facets.name, facets.className].some((each) => each !== undefined && hasName(name, each, list === "targets")) &&
    (!grants || !(facets.owner || "job" in facets) || may(grants, "see", facets.owner ?? ownerOf(facets.job)));
}

export function dropBookmarks({ bookmarks, now }: InspectTables): void {
  for (const [key, { at }] of bookmarks)
    if (now - at > BOOKMARK_LIFE || bookmarks.size > MOST_BOOKMARKS) bookmarks.delete(key);
}

/** A cursor is how many rows were passed, and the id of the last. Rows only ever move towards the front. */
export function pageOf(
  tables: InspectTables,
  { list, filter, limit, after }: QuestionOf<"list">,
  grants: Grants | null,
): Page<Rows[ListName]> {
  const { items, facets, row } = handlerIn(tables.features.lists, list);
  const job = tables.jobs.get(filter.job as JobId);
  if (job) checkGrant(grants, "see", job, job.id);
  const begin = (): Iterator<unknown> =>
    (filter.job !== undefined && !job ? [] : items(tables, filter, job))[Symbol.iterator]();
  const idOf = (item: unknown): string =>
    (item as { id?: string }).id ?? facets(tables, item)?.id ?? (item as Target).path;
  const keyOf = (cursor: string | null): string => JSON.stringify([list, filter, cursor]);
  const [, count = "0", anchor] = /^(\d+):(.*)$/s.exec(after ?? "") ?? [];
  let passed = Number(count);
  let rest = tables.bookmarks.get(keyOf(after))?.rest;
  tables.bookmarks.delete(keyOf(after));
  if (!rest) {
    rest = begin();
    let isFound = passed === 0;
    let skipped = 0;
    for (let next; !isFound && skipped < passed && !(next = rest.next()).done; skipped++)
      isFound = idOf(next.value) === anchor;
    // Its row has gone, and most of those before it have too.
    [rest, passed] = isFound ? [rest, skipped] : [begin(), 0];
  }
  const isWanted = matcher(list, filter, grants);
  const rows: Rows[ListName][] = [];
  for (let looked = 1, next = rest.next(); !next.done; looked++, next = rest.next()) {
    const found = facets(tables, next.value);
    if (found && isWanted(found)) rows.push(row(tables, next.value));
    if (rows.length < limit && looked < LOOKED_AT) continue;
    const cursor = `${passed + looked}:${idOf(next.value)}`;
    if (passed + looked >= LOOKED_AT) tables.bookmarks.set(keyOf(cursor), { rest, at: tables.now });
    dropBookmarks(tables);
    return { rows, next: cursor };
  }
  return { rows, next: null };
}
