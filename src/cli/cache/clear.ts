import { withInspector } from "../../cluster/admin/session.js";
import { counted } from "../../protocol/format.js";
import { printOutcome } from "../output.js";

export async function clear(
  task: string | undefined,
  flags: { queue?: string; partition?: string; json?: boolean },
): Promise<void> {
  const question = { op: "clearCache", task: task ?? null, queue: flags.queue ?? null } as const;
  const counts = await withInspector(async (inspector) => {
    const partitions = flags.partition
      ? [await inspector.partition(flags.partition)]
      : await inspector.source.partitions();
    return Promise.all(partitions.map((partition) => inspector.ask(partition, question, null)));
  });
  const removed = counts.reduce((sum, count) => sum + count, 0);
  printOutcome(flags.json, { removed }, () => `Removed ${counted(removed, "cached result")}.`);
}
