// The commands for operating the nodes of one name.
import type { Command } from "commander";
import { parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { counted } from "../../protocol/format.js";
import type { NodeCommand } from "../../protocol/messages.js";
import { type Amounts, byName, CPU, formatAmounts, parseAmount } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { type AmountFlags, collect, intervalOf, parseCpus, parseNodeName, parseResources } from "../flags.js";
import { exit } from "../output.js";

async function tell(name: string, given: Exclude<NodeCommand, { op: "logs" }>, done: string): Promise<void> {
  parseNodeName(name);
  const { withLeaders } = await import("../../cluster/admin/session.js");
  const { tellNodes } = await import("../../http/inspect/nodes.js");
  const { nodes, attempts } = await withLeaders((leaders) => tellNodes(leaders, name, given));
  if (given.op === "restart" && attempts > 0) {
    throw new UsageError(
      `Node ${show(name)} still has ${counted(attempts, "attempt")}, so its executors were not restarted. Stop new work with "heddle drain", and try again once its tasks and actors have ended.`,
    );
  }
  console.log(`${nodes === 1 ? "Node" : `${nodes} nodes named`} ${show(name)}: ${done}.`);
  exit(0);
}

function amountsIn(flags: AmountFlags): Amounts {
  const cpu = flags.cpus === undefined ? [] : [[CPU, parseAmount(CPU, flags.cpus, "--cpus")] as const];
  const amounts = byName(new Map([...cpu, ...parseResources(flags)]));
  if (amounts.length === 0) throw new UsageError("Give an amount: --cpus, --memory or --resource.");
  return amounts;
}

export function addNodeCommands(heddle: Command): void {
  const onNode = (name: string, description: string): Command =>
    heddle.command(name).description(description).argument("<node>", "its name");
  const withAmounts = (command: Command): Command =>
    command
      .option("--cpus <n>", "CPUs", parseCpus)
      .option("--memory <size>", "memory")
      .option("--resource <name=amount>", "a custom resource; may be repeated", collect);

  onNode("drain", "give a node no new work; what runs there goes on")
    .option("--undo", "give it work again")
    .action((node: string, { undo = false }) =>
      tell(node, { op: "drain", isDrained: !undo }, undo ? "open for work" : "drained; what runs there goes on"),
    );

  withAmounts(onNode("resize", "change what a node offers, until it is stopped")).action((node: string, flags) => {
    const capacity = amountsIn(flags);
    return tell(node, { op: "resize", capacity }, `resized to ${formatAmounts(capacity)}`);
  });

  onNode("decommission", "have a node finish its tasks and exit, and forget it").action((node: string) =>
    tell(node, { op: "decommission" }, "told to finish its tasks and exit"),
  );

  heddle
    .command("restart")
    .description("end a node's idle executors, so that new ones start; refused while it has work")
    .argument("[node]", "its name")
    .option("--all", "each node in turn: drain it, wait for its work to end, restart it and open it again")
    .option("--timeout <duration>", "with --all, how long to wait for each (default: 10m)", intervalOf("--timeout"))
    .action(async (node: string | undefined, { all = false, timeout = 600_000 }) => {
      if (all === (node !== undefined)) throw new UsageError("Give a node's name, or --all.");
      if (node === undefined) exit(await (await import("./restart.js")).restartAll(timeout));
      else await tell(node, { op: "restart" }, "told to end its executors; new ones start with the next tasks");
    });

  withAmounts(onNode("foreign", "set aside what something else on a node's machine uses"))
    .argument("<name>", "of that use")
    .option("--remove", "give it back")
    .action((node: string, id: string, flags) => {
      const amounts = flags.remove ? [] : amountsIn(flags);
      const done = `${show(id)} ${flags.remove ? "uses nothing" : `uses ${formatAmounts(amounts)}`}`;
      return tell(node, { op: "foreign", id: parseText(id, "The name of a foreign allocation"), amounts }, done);
    });
}
