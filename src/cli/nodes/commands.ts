// The commands for operating nodes.
import type { Command } from "commander";
import { exit } from "../exit.js";
import { collect, parseCpus } from "../flags.js";

export function addNodeCommands(heddle: Command): void {
  const nodes = (): Promise<typeof import("./operate.js")> => import("./operate.js");
  const onNode = (name: string, description: string): Command =>
    heddle.command(name).description(description).argument("<node>", "its name");
  const withAmounts = (command: Command): Command =>
    command
      .option("--cpus <n>", "CPUs", parseCpus)
      .option("--memory <size>", "memory")
      .option("--resource <name=amount>", "a custom resource; may be repeated", collect);

  onNode("drain", "give a node no new work; what runs there goes on")
    .option("--undo", "give it work again")
    .action(async (node: string, flags) => exit(await (await nodes()).drain(node, flags)));

  withAmounts(onNode("resize", "change what a node offers, until it is stopped")).action(async (node: string, flags) =>
    exit(await (await nodes()).resize(node, flags)),
  );

  onNode("decommission", "have a node finish its tasks and exit, and forget it").action(async (node: string) =>
    exit(await (await nodes()).decommission(node)),
  );

  onNode("restart", "end a node's idle executors, so that new ones start; refused while it has work").action(
    async (node: string) => exit(await (await nodes()).restart(node)),
  );

  withAmounts(onNode("foreign", "set aside what something else on a node's machine uses"))
    .argument("<name>", "of that use")
    .option("--remove", "give it back")
    .action(async (node: string, name: string, flags) => exit(await (await nodes()).foreign(node, name, flags)));
}
