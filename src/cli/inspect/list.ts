// The lists that a partition's holder answers a page at a time, or else the history.
import { viewJob } from "../../http/by-id.js";
import type { Inspector } from "../../http/inspector.js";
import { listPage } from "../../http/lists.js";
import { UsageError } from "../../protocol/errors.js";
import { partitionOf } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import { LONGEST_PAGE } from "../../protocol/views.js";
import type { Page } from "../../protocol/views.js";
import { withInspector } from "../session.js";
import { formatColumns, LIVE_COLUMNS, PAST_COLUMNS } from "./columns.js";
import type { Columns, Live } from "./columns.js";
import { pastStatesOf } from "./lists.js";
import type { ListFlags } from "./lists.js";
import { printPage } from "./paging.js";
import { pastPage } from "./past.js";

const DEFAULT_LIMIT = 100;

/** It goes on past short pages. A row comes once, though the holder starts again if the cursor's row has gone. */
async function livePage(inspector: Inspector, what: Live, flags: ListFlags, limit: number): Promise<Page<object>> {
  const rows = new Map<unknown, object>();
  let after = flags.after;
  do {
    const page = await listPage(
      inspector,
      what,
      { ...flags, after, limit: Math.min(LONGEST_PAGE, limit - rows.size) },
      null,
    );
    for (const row of page.rows) rows.set("id" in row ? row.id : row, row);
    after = page.next ?? undefined;
  } while (after !== undefined && rows.size < limit);
  return { rows: [...rows.values()], next: after ?? null };
}

function noneOf(what: Live, { job, name, state, node, queue, after }: ListFlags): string {
  const past = pastStatesOf(what);
  const none = (job ?? name ?? state ?? node ?? queue) === undefined ? "" : " match";
  if (after !== undefined) return `No more ${what}.`;
  if (state !== undefined || past.length === 0) return `No ${what}${none}.`;
  return `No unfinished ${what}${none}. For the others, add --state with one of ${past.join(", ")}.`;
}

export function list(what: Live, flags: ListFlags): Promise<number> {
  const { job, partition, state = "" } = flags;
  if (job !== undefined && partition !== undefined && partitionOf(job) !== partition)
    throw new UsageError(`Job ${show(job)} is not in partition ${show(partition)}: leave out --partition.`);
  const limit = flags.all ? Infinity : (flags.limit ?? DEFAULT_LIMIT);
  const topic = pastStatesOf(what).includes(state) ? (what as "jobs" | "tasks") : undefined;
  const look = async (inspector: Inspector): Promise<Page<object>> => {
    const page = await (topic ? pastPage(inspector, topic, flags, limit) : livePage(inspector, what, flags, limit));
    // A mistyped id must not pass for a job that has nothing.
    if (job !== undefined && page.rows.length === 0 && !(await inspector.history.lastOfJob(job)))
      await viewJob(inspector, job, null);
    return page;
  };
  const columns = (topic ? PAST_COLUMNS[topic] : LIVE_COLUMNS[what]) as Columns<object>;
  return printPage<object>(
    (use) => withInspector((inspector) => use(() => look(inspector))),
    flags,
    (rows) => formatColumns(columns, rows, noneOf(what, flags)),
    (page) => page,
  );
}
