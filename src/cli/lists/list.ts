// `heddle list`: prints one page of a list, once or as it changes.
import { listReader } from "../../cluster/admin/lists.js";
import { UsageError } from "../../protocol/errors.js";
import { partitionOf } from "../../protocol/ids.js";
import { tableOf } from "../../protocol/list-columns.js";
import { ALL_LISTS, type AnyListName } from "../../protocol/lists.js";
import { parsePattern } from "../../protocol/paths.js";
import { show } from "../../protocol/units.js";
import type { Filter, Page } from "../../protocol/views.js";
import { printable, printableJson } from "../../support/printable.js";
import { formatTables } from "../table.js";
import { watch } from "../watch.js";

interface ListFlags extends Filter {
  partition?: string;
  limit?: number;
  after?: string;
  all?: boolean;
  json?: boolean;
  watch?: boolean;
}

const FILTERS = ["job", "name", "state", "node", "queue", "partition"] as const;

function checkFlags(what: AnyListName, pattern: string | undefined, flags: ListFlags): void {
  const { filters, states = [], past, whole } = ALL_LISTS[what];
  const { job, partition, state } = flags;
  if (pattern !== undefined && what !== "targets")
    throw new UsageError(`Only "heddle list targets" takes a pattern: leave it out, or use --name.`);
  const own = FILTERS.filter((name) => (name === "state" ? states.length > 0 : filters.includes(name)));
  const foreign = FILTERS.find((name) => flags[name] !== undefined && !own.includes(name));
  if (foreign) {
    const remedy = own.length > 0 ? `filter them by ${own.map((name) => `--${name}`).join(", ")}` : "leave it out";
    throw new UsageError(`--${foreign} does not apply to ${what}: ${remedy}.`);
  }
  const known = [...states, ...(past?.states ?? [])];
  if (state !== undefined && !known.includes(state))
    throw new UsageError(`There is no state ${show(state)} of ${what}: give one of ${known.join(", ")}.`);
  if (flags.all && flags.limit !== undefined)
    throw new UsageError("--all and --limit contradict each other: give one.");
  if (pattern !== undefined) parsePattern(pattern, "The pattern");
  if (!whole && job !== undefined && partition !== undefined && partitionOf(job) !== partition)
    throw new UsageError(`Job ${show(job)} is not in partition ${show(partition)}: leave out --partition.`);
}

/** What is said in place of an empty table. */
function noRows(what: AnyListName, pattern: string | undefined, flags: ListFlags): string {
  const { past, whole } = ALL_LISTS[what];
  const { job, name, state, node, queue, after } = flags;
  if (whole) return pattern === undefined ? `No ${what.replace("-", " ")}.` : `No target matches ${show(pattern)}.`;
  if (after !== undefined) return `No more ${what}.`;
  const match = (job ?? name ?? state ?? node ?? queue) === undefined ? "" : " match";
  if (state !== undefined || !past) return `No ${what}${match}.`;
  return `No unfinished ${what}${match}. For the others, add --state with one of ${past.states.join(", ")}.`;
}

export async function list(what: AnyListName, pattern: string | undefined, flags: ListFlags): Promise<void> {
  checkFlags(what, pattern, flags);
  const { json, watch: isWatched = false, state = "" } = flags;
  const { columns = {}, past, whole } = ALL_LISTS[what];
  const reader = listReader(what, { ...flags, pattern, limit: flags.all ? Infinity : flags.limit });
  const render = (page: Page<object>): string => {
    if (json) return printableJson(whole ? page.rows : page, isWatched ? 0 : 2);
    const rows = page.rows as never[];
    const shown = past?.states.includes(state) ? past.columns : columns;
    const text = formatTables(whole?.tables(rows, isWatched) ?? [tableOf(rows, shown, "-")]);
    return (text || noRows(what, pattern, flags)) + (isWatched && page.next !== null ? "\nThere may be more." : "");
  };
  if (isWatched) return watch(reader, render, json ? "lines" : "frames");
  await reader(async (read) => {
    const page = await read();
    console.log(render(page));
    // On standard error, where it is not taken for a row.
    if (page.next !== null)
      console.error(printable(`For more, add --after '${page.next.replaceAll("'", "'\\''")}' or use --all.`));
  });
}
