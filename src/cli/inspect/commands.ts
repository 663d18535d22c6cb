// The commands that show what a cluster does and why, and that stop it.
import { Argument, type Command, Option } from "commander";
import { TOPICS } from "../../protocol/events.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parseCount, parseSize } from "../../protocol/units.js";
import { exit } from "../output.js";
import { parseId, intervalOf, parsePartition } from "../flags.js";
import { withScope } from "../runs/commands.js";

/** Those about the cluster as a whole, which come early in the help. */
export function addStatusCommands(heddle: Command): void {
  heddle
    .command("status")
    .description("show the cluster's nodes, jobs, sweeps, tasks and objects")
    .option("--watch", "show it as it changes")
    .option("--json", "print JSON; with --watch, one line for each change")
    .action(async (flags) => exit(await (await import("./status.js")).status(flags)));

  heddle
    .command("history")
    .description("show what has happened: ended jobs, dead nodes, actors and executors, tasks, errors or logs")
    .addArgument(new Argument("<topic>").choices(TOPICS))
    .option("--limit <n>", "how many of the latest events", (text) => parseCount(text, "--limit", 1), 50)
    .option("--partition <name>", "whose history", parsePartition, DEFAULT_PARTITION)
    .option("--json", "print JSON")
    .action(async (topic, flags) => exit(await (await import("./history.js")).history(topic, flags)));

  heddle
    .command("check")
    .description("verify the invariants against Redis and S3; exit with 1 and name each breach")
    .option("--last", "show what the last check has found, and make no new one")
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await import("./check.js")).check(flags)));

  heddle
    .command("adopt")
    .description("after a restore: let the clean-up delete what other copies of this Redis have left in the bucket")
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await import("./adopt.js")).adopt(flags)));
}

export function addInspectCommands(heddle: Command): void {
  withScope(heddle.command("explain"))
    .description("say why a run or a task waits, where it ran and what became of it; or who holds an object")
    .argument("<id>", 'of a task, an object or a job, as "heddle list" shows it; or a key', parseId("The id"))
    .option("--json", "print JSON")
    .action(async (id: string, flags) => exit(await (await import("./explain.js")).explain(id, flags)));

  withScope(heddle.command("logs"))
    .description("show what a run, a job or a task has printed, or the end of what each executor of a node has")
    .argument("[node]", "its name, or a run's key")
    .option("--job <id>", "what this job's tasks have printed", parseId("--job"))
    .option("--task <id>", "what this task has printed", parseId("--task"))
    .option("-f, --follow", "go on as tasks print, until the job or the task ends")
    .option("--lines <n>", "the last lines; for a node, of each executor", (text) => parseCount(text, "--lines", 1))
    .option("--executor <pid>", "only this executor of the node", (text) => parseCount(text, "--executor", 1))
    .option(
      "--bytes <size>",
      "the last bytes of each executor, up to 1Mi (default: 16Ki, unless --lines is given)",
      (text) => parseSize(text, "--bytes"),
    )
    .addOption(
      new Option("--timeout <duration>", "how long the node may take to answer")
        .argParser(intervalOf("--timeout"))
        .default(10_000, "10s"),
    )
    .option("--json", "print JSON; with --job, --task or --follow, one event on each line")
    .action(async (node: string | undefined, flags) => exit(await (await import("./logs.js")).logs(node, flags)));

  withScope(heddle.command("cancel"))
    .description("cancel a run, a job, or a task with its descendants; or kill an actor")
    .argument("<id>", 'as "heddle list" shows it, or a key', parseId("The id"))
    .option("--force", "kill what runs at once, without the grace time")
    .option("--json", "print JSON")
    .action(async (id: string, flags) => exit(await (await import("./cancel.js")).cancel(id, flags)));

  heddle
    .command("timeline")
    .description("write a job's attempts as a Chrome trace, which Perfetto opens")
    .argument("<job>", "its id", parseId("The job"))
    .option("-o, --output <file>", "where (default: standard output)")
    .action(async (job: string, flags) => exit(await (await import("./timeline.js")).timeline(job, flags)));

  heddle
    .command("graph")
    .description("write the graph of a job's ended calls, for Graphviz or as JSON")
    .argument("<job>", "its id", parseId("The job"))
    .option("-o, --output <file>", "where (default: standard output)")
    .option("--json", "write JSON, as for a file that ends in .json")
    .action(async (job: string, flags) => exit(await (await import("./graph.js")).graph(job, flags)));

  heddle
    .command("dump")
    .description("get a debug dump of each replica; exit with 1 if one does not answer, or none runs")
    .option("--timeout <duration>", "how long they may take (default: 5s)", intervalOf("--timeout"))
    .option("--json", "print the whole dumps, and not a summary")
    .action(async (flags) => exit(await (await import("./dump.js")).dump(flags)));
}
