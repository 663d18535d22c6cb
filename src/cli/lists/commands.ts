import { Argument, type Command } from "commander";
import { ALL_LISTS } from "../../protocol/lists.js";
import { parseCount } from "../../protocol/units.js";
import { exit } from "../output.js";
import { parseId, parsePartition, parseTenantQueue } from "../flags.js";

export function addListCommand(heddle: Command): void {
  const lists = Object.entries(ALL_LISTS);
  const unlimited = lists.flatMap(([name, { whole }]) => (whole ? name : [])).join(", ");
  heddle
    .command("list")
    .description("list jobs, tasks, objects, nodes and the rest, with filters and paging")
    .addArgument(new Argument("<what>").choices(Object.keys(ALL_LISTS)))
    .argument("[pattern]", 'only the targets that match, such as "host1/*"')
    .option("--job <id>", "only this job's", parseId("--job"))
    .option("--name <text>", "a part of the name, or a pattern with *", parseId("--name"))
    .option("--state <state>", "only in this state; ended jobs and finished or failed tasks come from the history")
    .option("--node <name>", "only on this node", parseId("--node"))
    .option("--queue <path>", "only in this tenant queue, or below it", parseTenantQueue)
    .option("--partition <name>", "only this partition's (default: all, but for targets default)", parsePartition)
    .option("--limit <n>", `the most rows (default: 100, but all of ${unlimited})`, (given) =>
      parseCount(given, "--limit", 1),
    )
    .option("--after <cursor>", "go on where the page before has ended", parseId("--after"))
    .option("--all", "every row")
    .option("--watch", "show the list as it changes; targets and sweeps with progress bars")
    .option("--json", "print JSON; with --watch, one line for each change")
    .addHelpText(
      "after",
      `\nLists:${lists.map(([name, list]) => `\n  ${name.padEnd(14)}${list.description}`).join("")}`,
    )
    .action(async (what, pattern, flags) => exit(await (await import("./list.js")).list(what, pattern, flags)));
}
