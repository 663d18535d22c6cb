// The commands and their flags. Each one's module is loaded only when it runs.
import { Argument, Command, Option } from "commander";
import { TOPICS } from "../protocol/events.js";
import { DEFAULT_PARTITION } from "../protocol/ids.js";
import { parseCount } from "../protocol/units.js";
import { inlineLess } from "../support/jit.js";
import { printable } from "../support/printable.js";
import { parsePort } from "../config/settings.js";
import { heddleVersion } from "../support/package.js";
import { developing, withDevelopingFlags } from "./developing/flags.js";
import { addTokenCommands } from "./tokens/commands.js";
import { addCacheCommands } from "./cache/commands.js";
import { exit } from "./output.js";
import { collect, parseCpus, intervalOf, parsePartition, withDaemonFlags } from "./flags.js";
import { addInspectCommands } from "./inspect/commands.js";
import { addListCommand } from "./lists/commands.js";
import { addNodeCommands } from "./nodes/commands.js";
import { addProducerCommands } from "./producers/commands.js";
import { addScalingCommands } from "./scaling/commands.js";
import { addSweepCommands, addTargetCommands } from "./targets/commands.js";
import { addTenantCommands } from "./tenants/commands.js";
import { addRunCommands } from "./runs/commands.js";

export const heddle = new Command("heddle")
  .description("Run graphs of TypeScript functions across machines.")
  .version(heddleVersion())
  .enablePositionalOptions()
  .configureOutput({
    outputError: (text, write) =>
      write(
        `heddle: ${printable(
          text
            .replace(/^error: /, "")
            .trim()
            .replaceAll("\n", " "),
        )}\n`,
      ),
  });

function algorithmOption(): Option {
  return new Option("--algorithm <name>", "how tasks are placed").choices(["locality", "naive"]).default("locality");
}

function daemon(name: string, description: string): Command {
  return withDaemonFlags(heddle.command(name).description(description)).hook("preAction", inlineLess);
}

withDevelopingFlags(heddle.command("run"), "run")
  .description("run a TypeScript or JavaScript program, embedded unless HEDDLE_REDIS_URL is set")
  .argument("<file>", "the program")
  .argument("[args...]", "its arguments")
  .option("--cpus <n>", "the CPUs of the embedded cluster (default: all)", parseCpus)
  .option("--dashboard", "serve the dashboard while it runs, on the port in HEDDLE_DASHBOARD or a free one")
  .option("--inspect", "wait for a debugger, and run the tasks in this process, so that breakpoints reach them")
  .option("--no-cache", "run every call that has a cache, and keep the new results")
  .option("--graph <file>", "at its end, write the graph of its calls for Graphviz, or as JSON to a .json file")
  .option("--no-progress", "show no progress, which a terminal gets by default")
  .passThroughOptions()
  .action((file: string, args: string[], flags) =>
    developing(file, flags, async () => (await import("./run.js")).run(file, args, flags)),
  );

heddle
  .command("up")
  .description("start Redis, RabbitMQ, MinIO, schedulers and nodes on loopback")
  .usage("[options] [-- command...]")
  .argument("[command...]", "run this with the cluster's settings, then stop")
  .option("--nodes <n>", "how many nodes", (text) => parseCount(text, "--nodes"), 1)
  .option("--schedulers <n>", "how many scheduler replicas", (text) => parseCount(text, "--schedulers"), 1)
  .option("--cpus <n>", "the CPUs of each node (default: the machine's, shared out)", parseCpus)
  .option("--config <file>", "a tenant file, which is applied now and whenever it changes")
  .option(
    "--http <port>",
    "of the dashboard and the API; 0 is any that is free (default: 8265 if that is free, and with a command any)",
    (text) => parsePort(text, "--http"),
  )
  .option("--dir <folder>", "keep the data here, across restarts (default: a temporary folder)")
  .addOption(algorithmOption())
  .passThroughOptions()
  .action(async (command: string[], flags) => exit(await (await import("./daemons/up.js")).up(flags, command)));

daemon("scheduler", "run a scheduler replica")
  .addOption(algorithmOption())
  .option("--config <file>", "a tenant file, which is applied now and whenever it changes")
  .option("--http <port>", "serve the dashboard, the API and the metrics", (text) => parsePort(text, "--http"))
  .option("--http-host <host>", "where it does; any but loopback needs tokens and TLS", "127.0.0.1")
  .option("--http-behind-proxy", "say that callers come only through a proxy that has TLS; each needs a token")
  .option("--dump-file <file>", "also keep its latest debug dump in this file")
  .option("--dump-every <duration>", "how often it writes a debug dump (default: 1m)", intervalOf("--dump-every"))
  .option("--until-idle", "exit once nothing is running or due")
  .action(async (flags) => exit(await (await import("./daemons/scheduler.js")).scheduler(flags)));

daemon("node", "run tasks on this machine")
  .option("--name <name>", "how it is shown (default: the host name)")
  .option("--cpus <n>", "the CPUs that it offers (default: all)", parseCpus)
  .option("--memory <size>", "the memory that it offers (default: all)")
  .option("--resource <name=amount>", "a custom resource, such as gpu=2; may be repeated", collect)
  .option("--label <name=value>", "a label that tasks can require; may be repeated", collect)
  .option("--executor <name=command>", "a type of executor that it can start, such as python; may be repeated", collect)
  .option("--listen <host[:port]>", "where it serves its cache to other nodes (default: 127.0.0.1, on a free port)")
  .option(
    "--advertise <host[:port]>",
    "how other nodes reach it (default: as it listens, or else by its IPv6 address or host name)",
  )
  .option("--partition <name>", "the partition that it joins", parsePartition, DEFAULT_PARTITION)
  .option("--drained", 'take no work until "heddle drain NAME --undo"')
  .option("--dir <folder>", "where it keeps its cache (default: the temporary folder)")
  .action(async (flags) => exit(await (await import("./daemons/node.js")).node(flags)));

heddle
  .command("status")
  .description("show the cluster's nodes, jobs, sweeps, tasks and objects")
  .option("--watch", "show it as it changes")
  .option("--json", "print JSON; with --watch, one line for each change")
  .action(async (flags) => exit(await (await import("./inspect/status.js")).status(flags)));

heddle
  .command("history")
  .description("show what has happened: ended jobs, dead nodes, actors and executors, tasks, errors or logs")
  .addArgument(new Argument("<topic>").choices(TOPICS))
  .option("--limit <n>", "how many of the latest events", (text) => parseCount(text, "--limit", 1), 50)
  .option("--partition <name>", "whose history", parsePartition, DEFAULT_PARTITION)
  .option("--json", "print JSON")
  .action(async (topic, flags) => exit(await (await import("./inspect/history.js")).history(topic, flags)));

heddle
  .command("check")
  .description("verify the invariants against Redis and S3; exit with 1 and name each breach")
  .option("--last", "show what the last check has found, and make no new one")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await import("./inspect/check.js")).check(flags)));

heddle
  .command("adopt")
  .description("after a restore: let the clean-up delete what other copies of this Redis have left in the bucket")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await import("./inspect/adopt.js")).adopt(flags)));

addListCommand(heddle);
addProducerCommands(heddle);
addRunCommands(heddle);
addCacheCommands(heddle);
addTenantCommands(heddle);
addNodeCommands(heddle);
addTargetCommands(heddle);
addSweepCommands(heddle);
addInspectCommands(heddle);
addScalingCommands(heddle);
addTokenCommands(heddle);
