// An operator's commands for the nodes of one name.
import { parseText } from "../../protocol/checks.js";
import { ConnectionError, UsageError } from "../../protocol/errors.js";
import type { Frame } from "../../protocol/frames.js";
import type { NodeCommand } from "../../protocol/messages.js";
import { byName, CPU, formatAmounts, parseAmount } from "../../protocol/resources.js";
import type { Amounts } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { askHolder } from "../../replica/ask.js";
import type { Patience } from "../../replica/ask.js";
import { listPartitions } from "../../store/cluster.js";
import { PartitionKeys } from "../../store/keys.js";
import { parseResources } from "../flags.js";
import { withStore } from "../session.js";
import { counted } from "../table.js";

export interface AmountFlags {
  cpus?: number;
  memory?: string;
  resource?: string[];
}

type NodeAnswer = Extract<Frame, { type: "done" | "logs" }>;

/** The answer of each partition that has a node of this name. There is one at least. */
export function askNodes(name: string, command: NodeCommand, patience?: Patience): Promise<NodeAnswer[]> {
  parseText(name, "A node's name");
  return withStore(async ({ redis, cluster }) => {
    const answers: NodeAnswer[] = [];
    for (const partition of await listPartitions(redis, cluster)) {
      const keys = new PartitionKeys(cluster, partition);
      const asked = await askHolder<NodeAnswer["type"]>(
        redis,
        keys,
        (address) => ({ kind: "node", address, name, command }),
        patience,
      );
      if (!asked)
        throw new ConnectionError(`No replica holds partition ${show(partition)}: start one with "heddle scheduler".`);
      if (asked.frame.type === "logs" || asked.frame.nodes > 0) answers.push(asked.frame);
    }
    if (answers.length === 0) throw new UsageError(`No node is named ${show(name)}: see "heddle status".`);
    return answers;
  });
}

async function command(name: string, given: NodeCommand, done: string): Promise<number> {
  const answers = await askNodes(name, given);
  const sum = (field: "nodes" | "attempts"): number =>
    answers.reduce((total, answer) => total + (answer.type === "done" ? answer[field] : 0), 0);
  if (given.op === "restart" && sum("attempts") > 0) {
    throw new UsageError(
      `Node ${show(name)} still has ${counted(sum("attempts"), "attempt")}, so its executors were not restarted. Stop new work with "heddle drain", and try again once its tasks and actors have ended.`,
    );
  }
  console.log(`${sum("nodes") === 1 ? "Node" : `${sum("nodes")} nodes named`} ${show(name)}: ${done}.`);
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
