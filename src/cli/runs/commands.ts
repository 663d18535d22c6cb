// The commands that find runs and run them again, and that pause their deployment.
import { type Command, Option } from "commander";
import { parseName } from "../../config/settings.js";
import { parseMoment } from "../../protocol/dates.js";
import { RUN_STATES } from "../../protocol/runs.js";
import { parseCount } from "../../protocol/units.js";
import { parseId, parsePartition, parseTenantQueue } from "../flags.js";
import { exit } from "../output.js";

/** The flags that tell runs with the same key apart. */
export function withScope(command: Command): Command {
  return command
    .option("--deployment <name>", "among the runs of this deployment", (text) => parseName(text, "--deployment"))
    .option("--queue <path>", "among those of this tenant queue", parseTenantQueue);
}

function withFilters(command: Command): Command {
  const moment = (flag: string) => (text: string) => parseMoment(text, flag, Date.now());
  return withScope(command)
    .option("--key <key>", "those whose key is this, or begins so", parseId("--key"))
    .option("--task <name>", "those of this task or workflow", parseId("--task"))
    .addOption(new Option("--state <state>", "those in this state").choices(RUN_STATES))
    .option("--since <time>", "from this long ago, such as 12h, or from this date", moment("--since"))
    .option("--until <time>", "up to then", moment("--until"))
    .option("--error <text>", "those whose error's message has this", parseId("--error"))
    .option("--job <id>", "those of this job", parseId("--job"))
    .option("--partition <name>", "those of this partition", parsePartition);
}

export function addRunCommands(heddle: Command): void {
  withFilters(heddle.command("runs"))
    .description("find messages, submitted calls, workflows, ticks and failed tasks, newest first")
    .option("--by-cause", "group the failed ones by task and cause")
    .option("--limit <n>", "how many", (text) => parseCount(text, "--limit", 1), 50)
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await import("./runs.js")).runs(flags)));

  withFilters(heddle.command("retry"))
    .description("run again, with the same input on the current version; exit with 1 if a key is refused")
    .argument("[keys...]", 'or ids, as "heddle runs" shows them')
    .option("--all", "all that match the filters; without --state, the failed ones")
    .option("--force", "also what has succeeded, and workflows whose journal has ended")
    .option("--json", "print JSON Lines")
    .action(async (keys: string[], flags) => exit(await (await import("./retry.js")).retry(keys, flags)));

  for (const [name, description] of [
    ["pause", "have a deployment take no messages and start no runs; what is running goes on"],
    ["resume", "let a paused deployment go on"],
  ] as const)
    heddle
      .command(name)
      .description(description)
      .argument("<deployment>", "its name", (text) => parseName(text, "The deployment"))
      .action(async (deployment: string) =>
        exit(await (await import("./pause.js")).pause(deployment, name === "pause")),
      );
}
