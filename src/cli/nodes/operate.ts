// An operator's commands for the nodes of one name.
import { tellNodes } from "../../http/nodes.js";
import { parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import type { NodeCommand } from "../../protocol/messages.js";
import { byName, CPU, formatAmounts, parseAmount } from "../../protocol/resources.js";
import type { Amounts } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { parseNodeName, parseResources } from "../flags.js";
import { counted } from "../format.js";
import { withHolders } from "../session.js";

interface AmountFlags {
  cpus?: number;
  memory?: string;
  resource?: string[];
}

async function command(name: string, given: Exclude<NodeCommand, { op: "logs" }>, done: string): Promise<number> {
  parseNodeName(name);
  const { nodes, attempts } = await withHolders((holders) => tellNodes(holders, name, given));
  if (given.op === "restart" && attempts > 0) {
    throw new UsageError(
      `Node ${show(name)} still has ${counted(attempts, "attempt")}, so its executors were not restarted. Stop new work with "heddle drain", and try again once its tasks and actors have ended.`,
    );
  }
  console.log(`${nodes === 1 ? "Node" : `${nodes} nodes named`} ${show(name)}: ${done}.`);
  return 0;
}

function amountsIn(flags: AmountFlags): Amounts {
  const cpu = flags.cpus === undefined ? [] : [[CPU, parseAmount(CPU, flags.cpus, "--cpus")] as const];
  const amounts = byName(new Map([...cpu, ...parseResources(flags)]));
  if (amounts.length === 0) throw new UsageError("Give an amount: --cpus, --memory or --resource.");
  return amounts;
}

export function drain(name: string, { undo = false }: { undo?: boolean }): Promise<number> {
  return command(name, { op: "drain", isDrained: !undo }, undo ? "open for work" : "drained; what runs there goes on");
}

export function resize(name: string, flags: AmountFlags): Promise<number> {
  const capacity = amountsIn(flags);
  return command(name, { op: "resize", capacity }, `resized to ${formatAmounts(capacity)}`);
}

export function decommission(name: string): Promise<number> {
  return command(name, { op: "decommission" }, "told to finish its tasks and exit");
}

export function restart(name: string): Promise<number> {
  return command(name, { op: "restart" }, "told to end its executors; new ones start with the next tasks");
}

export function foreign(name: string, id: string, flags: AmountFlags & { remove?: boolean }): Promise<number> {
  const amounts = flags.remove ? [] : amountsIn(flags);
  const done = `${show(id)} ${flags.remove ? "uses nothing" : `uses ${formatAmounts(amounts)}`}`;
  return command(name, { op: "foreign", id: parseText(id, "The name of a foreign allocation"), amounts }, done);
}
