// An operator's commands for one target or pattern.
import { notify } from "../../client/report.js";
import { listTargets, pauseTarget, resumeTarget } from "../../client/targets.js";
import { UsageError } from "../../protocol/errors.js";
import { isPattern, parsePattern } from "../../protocol/paths.js";
import { show } from "../../protocol/units.js";
import { inPartition, type PartitionFlags } from "../../cluster/admin/session.js";

export async function setEnabled(path: string, enabled: boolean, flags: PartitionFlags): Promise<void> {
  parsePattern(path, "The path");
  const isSeen = await inPartition(flags, async (scope) => {
    await scope.ask({ op: "setTarget", path, settings: { enabled }, mustExist: true });
    return isPattern(path) || (await listTargets(path)).length > 0;
  });
  console.log(`Target ${show(path)}: ${enabled ? "enabled" : "disabled"}.`);
  // A pattern matches a mistyped path too, and the target that was meant goes on.
  if (!isSeen) notify(`Only a pattern matches ${show(path)}: check its spelling against "heddle list targets".`);
}

export async function pause(path: string, flags: PartitionFlags & { for?: number }): Promise<void> {
  await inPartition(flags, () => pauseTarget(path, flags.for));
  console.log(`Target ${show(path)}: paused.`);
}

export async function resume(path: string, flags: PartitionFlags): Promise<void> {
  const wasPaused = await inPartition(flags, () => resumeTarget(path));
  console.log(`Target ${show(path)}: ${wasPaused ? "resumed" : "it was not paused"}.`);
}

export async function remove(path: string, flags: PartitionFlags): Promise<void> {
  parsePattern(path, "The path");
  if (!(await inPartition(flags, (scope) => scope.ask({ op: "removeTarget", path }))))
    throw new UsageError(`There is no target ${show(path)}: see "heddle list targets".`);
  console.log(`Target ${show(path)}: removed.`);
}
