// The commands that run a cluster, or one of its processes.
import { type Command, Option } from "commander";
import { parsePort } from "../../config/settings.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parseCount } from "../../protocol/units.js";
import { inlineLess } from "../../support/jit.js";
import { collect, intervalOf, parseCpus, parsePartition, withDaemonFlags } from "../flags.js";
import { exit } from "../output.js";

function algorithmOption(): Option {
  return new Option("--algorithm <name>", "how tasks are placed").choices(["locality", "naive"]).default("locality");
}

export function addDaemonCommands(heddle: Command): void {
  const daemon = (name: string, description: string): Command =>
    withDaemonFlags(heddle.command(name).description(description)).hook("preAction", inlineLess);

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
    .action(async (command: string[], flags) => exit(await (await import("./up.js")).up(flags, command)));

  daemon("scheduler", "run a scheduler replica")
    .addOption(algorithmOption())
    .option("--config <file>", "a tenant file, which is applied now and whenever it changes")
    .option("--http <port>", "serve the dashboard, the API and the metrics", (text) => parsePort(text, "--http"))
    .option("--http-host <host>", "where it does; any but loopback needs tokens and TLS", "127.0.0.1")
    .option("--http-behind-proxy", "say that callers come only through a proxy that has TLS; each needs a token")
    .option("--dump-file <file>", "also keep its latest debug dump in this file")
    .option("--dump-every <duration>", "how often it writes a debug dump (default: 1m)", intervalOf("--dump-every"))
    .option("--until-idle", "exit once nothing is running or due")
    .action(async (flags) => exit(await (await import("./scheduler.js")).scheduler(flags)));

  daemon("node", "run tasks on this machine")
    .option("--name <name>", "how it is shown (default: the host name)")
    .option("--cpus <n>", "the CPUs that it offers (default: all)", parseCpus)
    .option("--memory <size>", "the memory that it offers (default: all)")
    .option("--resource <name=amount>", "a custom resource, such as gpu=2; may be repeated", collect)
    .option("--label <name=value>", "a label that tasks can require; may be repeated", collect)
    .option(
      "--executor <name=command>",
      "a type of executor that it can start, such as python; may be repeated",
      collect,
    )
    .option("--listen <host[:port]>", "where it serves its cache to other nodes (default: 127.0.0.1, on a free port)")
    .option(
      "--advertise <host[:port]>",
      "how other nodes reach it (default: as it listens, or else by its IPv6 address or host name)",
    )
    .option("--partition <name>", "the partition that it joins", parsePartition, DEFAULT_PARTITION)
    .option("--drained", 'take no work until "heddle drain NAME --undo"')
    .option("--dir <folder>", "where it keeps its cache (default: the temporary folder)")
    .action(async (flags) => exit(await (await import("./node.js")).node(flags)));
}
