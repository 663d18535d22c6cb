// The commands for scaling a partition's nodes.
import { type Command, Option } from "commander";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parseCount } from "../../protocol/units.js";
import { exit } from "../output.js";
import { collect, parseCpus, intervalOf, parsePartition, withDaemonFlags } from "../flags.js";

export function addScalingCommands(heddle: Command): void {
  const onPartition = (name: string, description: string): Command =>
    heddle
      .command(name)
      .description(description)
      .option("--partition <name>", "which partition", parsePartition, DEFAULT_PARTITION);
  const withShape = (command: Command, each: string): Command =>
    command
      .option("--cpus <n>", `the CPUs of each ${each} (default: 1)`, parseCpus)
      .option("--memory <size>", `the memory of each ${each}`)
      .option("--resource <name=amount>", `a custom resource of each ${each}; may be repeated`, collect)
      .option("--label <name=value>", "a label of the nodes; may be repeated", collect);

  const autoscale = withShape(
    onPartition("autoscale", "start nodes for work that waits, and drain and stop idle ones"),
    "node",
  )
    .argument("[file]", "a YAML file of node types (default: one type, from the flags)")
    .option("--executor <name=command>", "a type of executor that the nodes can start; may be repeated", collect)
    .option("--min <n>", "the fewest nodes (default: 0)")
    .option("--max <n>", "the most nodes (default: as many as this machine has CPUs for)")
    .option("--idle <duration>", "how long a node with no work is kept (default: 5m)", intervalOf("--idle"))
    .option("--start <command>", "starts a node, with {name} and {flags} (default: a process on this machine)")
    .option("--stop <command>", "stops the machine of node {name}, once the node has left")
    .option(
      "--start-timeout <duration>",
      "how long a node may take to join (default: 5m)",
      intervalOf("--start-timeout"),
    )
    .addOption(
      new Option("--every <duration>", "how often it looks").argParser(intervalOf("--every")).default(1000, "1s"),
    )
    .option("--dir <folder>", "for the commands' output and local nodes' caches (default: a temporary folder)")
    .option("--down", "drain and stop all of its nodes, then exit");
  withDaemonFlags(autoscale).action(async (file: string | undefined, flags) =>
    exit(await (await import("./autoscale.js")).autoscale(file, flags)),
  );

  onPartition("demand", "show what waits for more nodes, the minimum, and how long nodes have been idle")
    .option("--json", "print JSON")
    .action(async (flags) => exit(await (await import("./demand.js")).demand(flags)));

  withShape(onPartition("minimum", "ask the autoscaler to keep room for some tasks, used or not"), "task")
    .argument("<count>", "how many tasks; 0 withdraws it", (text) => parseCount(text, "The count"))
    .option("--executor <name>", "a type of executor that they need")
    .option("--user <name>", "whose minimum it replaces (default: yours)")
    .action(async (count: number, flags) => exit(await (await import("./demand.js")).minimum(count, flags)));
}
