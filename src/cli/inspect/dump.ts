import { gatherDumps } from "../../http/inspect/dumps.js";
import type { FoundDump } from "../../protocol/dumps.js";
import type { Millis } from "../../protocol/ids.js";
import { formatDuration, formatSize } from "../../protocol/units.js";
import { printableJson } from "../../support/printable.js";
import { counted, formatTime } from "../../protocol/format.js";
import { withInspector } from "../../cluster/admin/session.js";
import { formatTable } from "../table.js";

function summaryOf({ replica, state, dump }: FoundDump): string[] {
  if (!dump) return [replica, state];
  const held = dump.partitions.map(
    (each) => `${each.partition} (${"error" in each ? each.error : counted(each.rows.tasks ?? 0, "task")})`,
  );
  const { at, version, uptime, memory } = dump;
  return [
    replica,
    state,
    formatTime(at),
    version,
    formatDuration(uptime),
    formatSize(memory.rss),
    held.join(", ") || "nothing",
  ];
}

export async function dump({ timeout, json }: { timeout?: Millis; json?: boolean }): Promise<number> {
  const found = await withInspector((inspector) => gatherDumps(inspector, timeout));
  const header = ["REPLICA", "STATE", "DUMPED", "VERSION", "UP", "MEMORY", "HOLDS"];
  if (json) console.log(printableJson(found));
  else if (found.length > 0) console.log(`${formatTable(header, found.map(summaryOf))}\n\n--json prints the dumps.`);
  const states = found.map(({ state }) => state);
  if (states.includes("silent"))
    console.error("heddle: A replica did not answer: see whether it is stuck or Redis is full, or raise --timeout.");
  else if (!states.includes("answered")) console.error(`heddle: No replica runs: start one with "heddle scheduler".`);
  else return 0;
  return 1;
}
