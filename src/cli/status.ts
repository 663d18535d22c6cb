import { EXECUTOR_LABEL } from "../protocol/resources.js";
import type { NodeStatus, Status } from "../protocol/status.js";
import { formatSize } from "../protocol/units.js";
import { clusterStatus } from "../replica/status.js";
import { printable, printableJson } from "../support/printable.js";
import { readSettings } from "../support/settings.js";
import { formatAmounts, formatLabels, formatUse } from "./format.js";
import { formatTable } from "./table.js";
import { formatOrphans, formatSweeps } from "./targets/format.js";
import { watch } from "./watch.js";

function formatExecutorTypes({ labels }: NodeStatus): string {
  return Object.keys(labels)
    .flatMap((name) => (name.startsWith(EXECUTOR_LABEL) ? name.slice(EXECUTOR_LABEL.length) : []))
    .join(" ");
}

function formatNodes(nodes: NodeStatus[]): string {
  const types = nodes.some(formatExecutorTypes) ? ["EXECUTOR TYPES"] : [];
  return formatTable(
    ["NODE", "PARTITION", "STATE", "TASKS", "IN USE", "LABELS", ...types],
    nodes.map((node) => [
      node.name,
      node.partition,
      node.state,
      node.tasks,
      formatUse(node),
      formatLabels(node),
      ...types.map(() => formatExecutorTypes(node)),
    ]),
    `No nodes. Start one with "heddle node".`,
  );
}

function formatMachines(nodes: NodeStatus[]): string {
  const rows = nodes.flatMap(({ name, usage }) => {
    if (!usage) return [];
    const { cpu, memory, disk, cache, network, executors } = usage;
    const sizes = [memory, disk, cache].map(({ used, total }) => `${formatSize(used)}/${formatSize(total)}`);
    const rates = [network.received, network.sent].map((rate) => `${formatSize(rate)}/s`);
    const resident = formatSize(executors.reduce((sum, executor) => sum + executor.memory, 0));
    return [[name, `${cpu.used.toFixed(1)}/${cpu.total}`, ...sizes, ...rates, `${executors.length} (${resident})`]];
  });
  return formatTable(["USAGE", "CPU", "MEMORY", "DISK", "CACHE", "NET IN", "NET OUT", "EXECUTORS"], rows, "");
}

function formatStatus(found: Status, isWatched = false): string {
  const { partitions, queues, nodes, jobs, actors, groups, targets, sweeps, tasks, objects } = found;
  const { transfers, peerTransfers } = found;
  const tables = [
    formatTable(
      ["PARTITION", "SCHEDULER"],
      partitions.map(({ name, holder }) => [name, holder ?? `none: start one with "heddle scheduler"`]),
      "",
    ),
    formatNodes(nodes),
    formatMachines(nodes),
    formatTable(
      ["QUEUE", "PARTITION", "STATE", "JOBS", "IN USE", "GUARANTEED", "MAX"],
      queues
        .filter(
          ({ path, jobs, used, state }) =>
            path === "root" || state !== "configured" || jobs + Object.keys(used).length > 0,
        )
        .map(({ path, partition, state, jobs, used, guaranteed, max }) => [
          path,
          partition,
          state,
          jobs,
          ...[used, guaranteed, max].map(formatAmounts),
        ]),
      "",
    ),
    formatTable(
      ["JOB", "ID", "QUEUE", "USER", "STATE", "TASKS"],
      jobs.map((job) => [job.name, job.id, job.queue, job.user, job.state, job.tasks]),
      "No jobs.",
    ),
    formatTable(
      ["ACTOR", "CLASS", "STATE", "CALLS", "NODES"],
      actors.map((actor) => [
        actor.name ?? actor.id,
        actor.class,
        actor.state,
        actor.calls,
        [...new Set(actor.nodes)].join(" "),
      ]),
      "",
    ),
    formatTable(
      ["GROUP", "STRATEGY", "STATE", "NODES"],
      groups.map((group) => [
        group.name ?? group.id,
        group.strategy,
        group.state,
        group.nodes.map((node) => node ?? "-").join(" "),
      ]),
      "",
    ),
    formatSweeps(sweeps, isWatched),
    formatOrphans(targets.orphans),
    targets.warnings.map((warning) => `Warning: ${printable(warning)}`).join("\n"),
  ];
  const counts = [
    ...(targets.count > 0 ? [`Targets    ${targets.count}`] : []),
    `Tasks      ${Object.entries(tasks)
      .map(([state, count]) => `${count} ${state}`)
      .join(", ")}`,
    `Objects    ${objects.count} (${formatSize(objects.bytes)})`,
    `Transfers  ${transfers.count} (${formatSize(transfers.bytes)}), of which ${peerTransfers.count} (${formatSize(peerTransfers.bytes)}) from peers`,
  ].join("\n");
  // A watched frame is cut at the bottom of the terminal, and the counts are what moves.
  return (isWatched ? [counts, ...tables] : [...tables, counts]).filter(Boolean).join("\n\n");
}

export async function status(flags: { json?: boolean; watch?: boolean }): Promise<number> {
  const settings = readSettings(process.env);
  const look = (): Promise<Status> => clusterStatus(settings);
  const render = (found: Status): string =>
    flags.json ? printableJson(found, flags.watch ? 0 : 2) : formatStatus(found, flags.watch);
  if (flags.watch) await watch((use) => use(look), render, flags.json ? "lines" : "frames");
  else console.log(render(await look()));
  return 0;
}
