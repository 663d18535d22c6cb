import { withInspector } from "../../cluster/admin/session.js";
import type { Inspector } from "../../http/inspect/inspector.js";
import { allRuns, groupFailures, type RunQuery } from "../../http/inspect/runs.js";
import { formatTime } from "../../protocol/format.js";
import { tableOf } from "../../protocol/list-columns.js";
import { type RunRow, timeOf } from "../../protocol/runs.js";
import { clip, formatDuration } from "../../protocol/units.js";
import { LONGEST_PAGE } from "../../protocol/views.js";
import { printOutcome } from "../output.js";
import { formatTable } from "../table.js";

async function printRuns(inspector: Inspector, { limit, ...filter }: RunQuery, json?: boolean): Promise<void> {
  const found: RunRow[] = [];
  for await (const row of allRuns(inspector, { ...filter, limit: Math.min(limit + 1, LONGEST_PAGE) }, null))
    if (found.push(row) > limit) break;
  const rows = found.slice(0, limit);
  const table = tableOf(rows, {
    KEY: ({ key, id }) => key ?? id,
    TASK: "task",
    STATE: "state",
    WHERE: ({ deployment, queue }) => deployment ?? queue,
    TIME: (row) => formatTime(timeOf(row)),
    TOOK: ({ started, ended }) => (started === null || ended === null ? null : formatDuration(ended - started)),
    ATTEMPTS: "attempts",
    CAUSE: ({ cause }) => clip(cause?.split("\n")[0] ?? "", 120),
  });
  printOutcome(json, rows, () => formatTable(...table, "No run matches."));
  if (found.length > limit) console.error("heddle: There are more: narrow the search, or raise --limit.");
}

async function printCauses(inspector: Inspector, { limit, ...filter }: RunQuery, json?: boolean): Promise<void> {
  const { groups, isComplete } = await groupFailures(inspector, filter, null);
  const shown = groups.slice(0, limit);
  const table = tableOf(shown, {
    RUNS: "count",
    TASK: "task",
    FIRST: ({ first }) => formatTime(first),
    LAST: ({ last }) => formatTime(last),
    EXAMPLE: "example",
    CAUSE: "cause",
  });
  printOutcome(json, shown, () => formatTable(...table, "No failed run matches."));
  if (!isComplete) console.error("heddle: Only the latest failures are counted: narrow the search for the others.");
}

export function runs({ json, byCause, ...query }: RunQuery & { json?: boolean; byCause?: boolean }): Promise<void> {
  return withInspector((inspector) => (byCause ? printCauses : printRuns)(inspector, query, json));
}
