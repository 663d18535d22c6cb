// An operator's commands for one target or pattern.
import { UsageError } from "../../protocol/errors.js";
import { parsePattern } from "../../protocol/paths.js";
import { show } from "../../protocol/units.js";
import { inPartition } from "./partition.js";
import type { PartitionFlags } from "./partition.js";

async function setEnabled(path: string, enabled: boolean, flags: PartitionFlags): Promise<number> {
  parsePattern(path, "The path");
  await inPartition(flags, (scope) => scope.ask({ op: "setTarget", path, settings: { enabled }, mustExist: true }));
  console.log(`Target ${show(path)}: ${enabled ? "enabled" : "disabled"}.`);
  return 0;
}

export function enable(path: string, flags: PartitionFlags): Promise<number> {
  return setEnabled(path, true, flags);
}

export function disable(path: string, flags: PartitionFlags): Promise<number> {
  return setEnabled(path, false, flags);
}

export async function remove(path: string, flags: PartitionFlags): Promise<number> {
  parsePattern(path, "The path");
  if (!(await inPartition(flags, (scope) => scope.ask({ op: "removeTarget", path }))))
    throw new UsageError(`There is no target ${show(path)}: see "heddle list targets".`);
  console.log(`Target ${show(path)}: removed.`);
  return 0;
}
