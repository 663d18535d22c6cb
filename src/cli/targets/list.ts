import { listTargets } from "../../client/targets.js";
import { hasName, isInQueue } from "../../handlers/views/filters.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parsePattern } from "../../protocol/paths.js";
import type { Status } from "../../protocol/status.js";
import type { TargetStatus } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import { clusterStatus } from "../../replica/status.js";
import type { ListFlags } from "../inspect/lists.js";
import { pageBy, printPage } from "../inspect/paging.js";
import { checkPartition, inPartition } from "../partition.js";
import { withStore } from "../session.js";
import type { Watchable } from "../watch.js";
import { formatFailures, formatOrphans, formatSweeps, formatTargets } from "./format.js";

/** These lists are read whole, and their JSON is an array. */
function print<Row>(
  source: Watchable<Row[]>,
  flags: ListFlags,
  keyOf: (row: Row) => string,
  format: (rows: Row[]) => string,
): Promise<number> {
  return printPage<Row>(
    (use) => source((look) => use(async () => pageBy(await look(), keyOf, flags))),
    flags,
    format,
    ({ rows }) => rows,
  );
}

function isWanted(wanted: string | undefined, value: string): boolean {
  return wanted === undefined || wanted === value;
}

function fromStatus<Data>({ partition }: ListFlags, pick: (status: Status) => Data): Watchable<Data> {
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
  const isMatch = ({ path, enabled }: TargetStatus): boolean =>
    hasName(flags.name, path, true) && isWanted(flags.state, enabled ? "enabled" : "disabled");
  return print<TargetStatus>(
    (use) => inPartition({ partition }, () => use(async () => (await listTargets(pattern)).filter(isMatch))),
    flags,
    ({ path }) => path,
    (found) => formatTargets(found, flags.watch) || none,
  );
}

export function sweeps(flags: ListFlags): Promise<number> {
  return print(
    fromStatus(flags, (status) =>
      status.sweeps.filter(
        ({ name, state, queue }) =>
          hasName(flags.name, name) && isWanted(flags.state, state) && isInQueue(flags.queue, queue),
      ),
    ),
    flags,
    ({ partition, queue, name }) => `${partition}/${queue}/${name}`,
    (found) => [formatSweeps(found, flags.watch), formatFailures(found)].filter(Boolean).join("\n\n") || "No sweeps.",
  );
}

export function orphans(flags: ListFlags): Promise<number> {
  return print(
    fromStatus(flags, (status) =>
      status.targets.orphans.filter(
        ({ name, job, node }) => hasName(flags.name, name) && isWanted(flags.job, job) && isWanted(flags.node, node),
      ),
    ),
    flags,
    ({ task }) => task,
    (found) => formatOrphans(found) || "No orphans.",
  );
}
