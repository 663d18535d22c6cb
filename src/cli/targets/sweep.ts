// An operator's commands for sweeps.
import { Sweep, sweepPolicy } from "../../client/sweeps.js";
import { DEFAULT_QUEUE, parseKey } from "../../protocol/submissions.js";
import { UsageError } from "../../protocol/errors.js";
import { parsePath } from "../../protocol/paths.js";
import { parseSweepOptions, type SweepOptions, type SweepPolicy } from "../../protocol/sweeps.js";
import { show } from "../../protocol/units.js";
import { printable } from "../../support/printable.js";
import { counted } from "../../protocol/format.js";
import { inPartition, type PartitionFlags } from "../../cluster/admin/session.js";

/** `act` gives the words for what it has done. */
async function command(name: string, flags: PartitionFlags, act: (sweep: Sweep) => Promise<string>): Promise<void> {
  const sweep = new Sweep(parseKey(name, "The name of a sweep"));
  console.log(printable(`Sweep ${show(name)}: ${await inPartition(flags, () => act(sweep))}.`));
}

export function pause(name: string, flags: PartitionFlags): Promise<void> {
  return command(name, flags, (sweep) => sweep.pause().then(() => "paused"));
}

export function resume(name: string, flags: PartitionFlags): Promise<void> {
  return command(name, flags, (sweep) => sweep.resume().then(() => "resumed"));
}

export function remove(name: string, flags: PartitionFlags): Promise<void> {
  return command(name, flags, async (sweep) => {
    if (await sweep.delete()) return "deleted";
    const queue = flags.queue ?? DEFAULT_QUEUE;
    throw new UsageError(`No sweep is named ${show(name)} in queue ${queue}: see "heddle list sweeps".`);
  });
}

export function change(
  name: string,
  { fraction, priority, ...flags }: PartitionFlags & Pick<SweepOptions, "fraction" | "priority">,
): Promise<void> {
  const terms = Object.entries(parseSweepOptions(name, { fraction, priority }));
  if (terms.length === 0) throw new UsageError("Give what to change: --fraction or --priority.");
  const done = terms.map(([term, value]) => `${term} is ${show(value)}`).join(", ");
  return command(name, flags, (sweep) => sweep.change({ fraction, priority }).then(() => done));
}

export function forgive(name: string, target: string | undefined, flags: PartitionFlags): Promise<void> {
  if (target !== undefined) parsePath(target, "The target");
  return command(name, flags, async (sweep) => {
    const count = await sweep.forgive(target);
    if (count > 0) return `forgiven on ${counted(count, "target")}`;
    return `no failure to forgive${target === undefined ? "" : ` on ${show(target)}`}`;
  });
}

export async function policy(name: SweepPolicy | undefined, flags: PartitionFlags): Promise<void> {
  console.log(await inPartition(flags, () => sweepPolicy(name)));
}
