// The commands that show what a cluster does and why, and that stop it.
import type { Command } from "commander";
import { parseCount, parseDuration, parseSize } from "../../protocol/units.js";
import { exit } from "../output.js";
import { parseId, intervalOf } from "../flags.js";
import { withScope } from "../runs/commands.js";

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
    .option(
      "--timeout <duration>",
      "how long the node may take to answer",
      (text) => parseDuration(text, "--timeout"),
      10_000,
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
