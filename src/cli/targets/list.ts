import { listTargets } from "../../client/targets.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parsePattern } from "../../protocol/paths.js";
import type { Status } from "../../protocol/status.js";
import type { TargetStatus } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import { clusterStatus } from "../../replica/status.js";
import { withStore } from "../session.js";
import { watch } from "../watch.js";
import type { Source } from "../watch.js";
import { formatFailures, formatOrphans, formatSweeps, formatTargets } from "./format.js";
import { checkPartition, inPartition } from "./partition.js";

export interface ListFlags {
  partition?: string;
  json?: boolean;
  watch?: boolean;
}

async function print<Data>(source: Source<Data>, flags: ListFlags, format: (data: Data) => string): Promise<number> {
  const render = (data: Data): string => (flags.json ? JSON.stringify(data, null, flags.watch ? 0 : 2) : format(data));
  if (flags.watch) await watch(source, render, flags.json ? "lines" : "frames");
  else await source(async (look) => console.log(render(await look())));
  return 0;
}

function fromStatus<Data>({ partition }: ListFlags, pick: (status: Status) => Data): Source<Data> {
  return (use) =>
    withStore(async (store) => {
      if (partition) await checkPartition(store, partition);
      await use(async () => pick(await clusterStatus(store.settings, partition)));
    });
}

export function targets(flags: ListFlags, pattern?: string): Promise<number> {
  if (pattern !== undefined) parsePattern(pattern, "The pattern");
  const { partition = DEFAULT_PARTITION } = flags;
  const none = pattern === undefined ? "No targets." : `No target matches ${show(pattern)}.`;
  return print<TargetStatus[]>(
    (use) => inPartition({ partition }, () => use(() => listTargets(pattern))),
    flags,
    (found) => formatTargets(found, flags.watch) || none,
  );
}

export function sweeps(flags: ListFlags): Promise<number> {
  return print(
    fromStatus(flags, (status) => status.sweeps),
    flags,
    (found) => [formatSweeps(found, flags.watch), formatFailures(found)].filter(Boolean).join("\n\n") || "No sweeps.",
  );
}

export function orphans(flags: ListFlags): Promise<number> {
  return print(
    fromStatus(flags, (status) => status.targets.orphans),
    flags,
    (found) => formatOrphans(found) || "No orphans.",
  );
}
