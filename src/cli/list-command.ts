import { Argument } from "commander";
import type { Command } from "commander";
import { UsageError } from "../protocol/errors.js";
import { parseCount } from "../protocol/units.js";
import { exit } from "./exit.js";
import { parseId, parsePartition, parseTenantQueue } from "./flags.js";
import { checkFlags, LISTED } from "./inspect/lists.js";
import type { Listed, ListFlags } from "./inspect/lists.js";

async function list(what: Listed, pattern: string | undefined, flags: ListFlags): Promise<number> {
  if (pattern !== undefined && what !== "targets")
    throw new UsageError(`Only "heddle list targets" takes a pattern: leave it out, or use --name.`);
  checkFlags(what, flags);
  if (what === "targets" || what === "sweeps" || what === "orphans")
    return (await import("./targets/list.js"))[what](flags, pattern);
  if (what === "deployments" || what === "schedules" || what === "dead-letters")
    return (await import("./producers/list.js")).list(what, flags);
  return (await import("./inspect/list.js")).list(what, flags);
}

export function addListCommand(heddle: Command): void {
  heddle
    .command("list")
    .description("list jobs, tasks, objects, nodes and the rest, with filters and paging")
    .addArgument(new Argument("<what>").choices(LISTED))
    .argument("[pattern]", 'only the targets that match, such as "host1/*"')
    .option("--job <id>", "only this job's", parseId("--job"))
    .option("--name <text>", "a part of the name, or a pattern with *", parseId("--name"))
    .option("--state <state>", "only in this state; ended jobs and finished or failed tasks come from the history")
    .option("--node <name>", "only on this node", parseId("--node"))
    .option("--queue <path>", "only in this tenant queue, or below it", parseTenantQueue)
    .option("--partition <name>", "only this partition's (default: all, but for targets default)", parsePartition)
    .option("--limit <n>", "the most rows (default: 100 from jobs to queues, and all of the rest)", (given) =>
      parseCount(given, "--limit", 1),
    )
    .option("--after <cursor>", "go on where the page before has ended", parseId("--after"))
    .option("--all", "every row")
    .option("--watch", "show the list as it changes; targets and sweeps with progress bars")
    .option("--json", "print JSON; with --watch, one line for each change")
    .action(async (what: Listed, pattern: string | undefined, flags) => exit(await list(what, pattern, flags)));
}
