// An operator's word to the nodes of one name, in every partition.
import type { Frame } from "../../protocol/frames.js";
import type { NodeCommand } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import type { ExecutorLog } from "../../protocol/usage.js";
import type { Patience } from "../../store/ask.js";
import { noLeader, NotFound } from "../errors.js";
import type { Source } from "../source.js";

export type Leaders = Pick<Source, "partitions" | "ask">;

/** The answer of each partition that has a node of this name. There is one at least. */
async function askNodes(leaders: Leaders, name: string, command: NodeCommand, patience?: Patience): Promise<Frame[]> {
  const frames: Frame[] = [];
  for (const partition of await leaders.partitions()) {
    const asked = await leaders.ask(partition, (address) => ({ kind: "node", address, name, command }), patience);
    if (!asked) throw noLeader(partition);
    if (asked.frame.type !== "done" || asked.frame.nodes > 0) frames.push(asked.frame);
  }
  if (frames.length === 0) throw new NotFound(`No node is named ${show(name)}: see "heddle status".`);
  return frames;
}

/** Gives how many nodes were told, and how many attempts they have. */
export async function tellNodes(
  leaders: Leaders,
  name: string,
  command: Exclude<NodeCommand, { op: "logs" }>,
): Promise<{ nodes: number; attempts: number }> {
  const sum = { nodes: 0, attempts: 0 };
  for (const frame of await askNodes(leaders, name, command)) {
    if (frame.type !== "done") continue;
    sum.nodes += frame.nodes;
    sum.attempts += frame.attempts;
  }
  return sum;
}

/** The last `bytes` that one executor of a node has written, or with no `pid` each. */
export async function readExecutorLogs(
  leaders: Leaders,
  name: string,
  { pid, bytes }: { pid: number | null; bytes: number },
  patience: Patience,
): Promise<ExecutorLog[]> {
  const frames = await askNodes(leaders, name, { op: "logs", pid, bytes }, patience);
  return frames.flatMap((frame) => (frame.type === "logs" ? frame.logs : []));
}
