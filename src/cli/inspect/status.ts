import { hasServices, readSettings } from "../../config/settings.js";
import { formatLabels, formatUse } from "../../protocol/format.js";
import { orphanTable, sweepTable, tableOf, type TextTable } from "../../protocol/list-columns.js";
import { LISTS } from "../../protocol/lists.js";
import { EXECUTOR_LABEL } from "../../protocol/resources.js";
import { type NodeStatus, PAUSE_CAUSES, type QueueStatus, type Status } from "../../protocol/status.js";
import { formatSize } from "../../protocol/units.js";
import { clusterStatus } from "../../cluster/admin/status.js";
import { printable, printableJson } from "../../support/printable.js";
import { formatTables } from "../table.js";
import { watch } from "../watch.js";

function formatExecutorTypes({ labels }: NodeStatus): string {
  return Object.keys(labels)
    .flatMap((name) => (name.startsWith(EXECUTOR_LABEL) ? name.slice(EXECUTOR_LABEL.length) : []))
    .join(" ");
}

function nodeTable(nodes: NodeStatus[]): TextTable {
  return tableOf(nodes, {
    NODE: "name",
    PARTITION: "partition",
    STATE: "state",
    TASKS: "tasks",
    "IN USE": formatUse,
    LABELS: formatLabels,
    ...(nodes.some(formatExecutorTypes) && { "EXECUTOR TYPES": formatExecutorTypes }),
  });
}

function isWorthShowing({ path, jobs, used, state }: QueueStatus): boolean {
  return path === "root" || state !== "configured" || jobs + Object.keys(used).length > 0;
}

function machineTable(nodes: NodeStatus[]): TextTable {
  const rows = nodes.flatMap(({ name, usage }) => {
    if (!usage) return [];
    const { cpu, memory, disk, cache, network, executors } = usage;
    const sizes = [memory, disk, cache].map(({ used, total }) => `${formatSize(used)}/${formatSize(total)}`);
    const rates = [network.received, network.sent].map((rate) => `${formatSize(rate)}/s`);
    const resident = formatSize(executors.reduce((sum, executor) => sum + executor.memory, 0));
    return [[name, `${cpu.used.toFixed(1)}/${cpu.total}`, ...sizes, ...rates, `${executors.length} (${resident})`]];
  });
  return [["USAGE", "CPU", "MEMORY", "DISK", "CACHE", "NET IN", "NET OUT", "EXECUTORS"], rows];
}

function formatStatus(found: Status, isWatched = false): string {
  const { partitions, queues, nodes, jobs, actors, groups, targets, sweeps, tasks, objects } = found;
  const { transfers, peerTransfers, paused, redis } = found;
  const tables = [
    tableOf(partitions, { PARTITION: "name", SCHEDULER: "holder" }, `none: start one with "heddle scheduler"`),
    nodes.length > 0 ? nodeTable(nodes) : `No nodes. Start one with "heddle node".`,
    machineTable(nodes),
    // The list's columns, with the partition second.
    tableOf(queues.filter(isWorthShowing), { QUEUE: "path", PARTITION: "partition", ...LISTS.queues.columns }),
    jobs.length > 0
      ? tableOf(jobs, { JOB: "name", ID: "id", QUEUE: "queue", USER: "user", STATE: "state", TASKS: "tasks" })
      : "No jobs.",
    tableOf(actors, {
      ACTOR: ({ name, id }) => name ?? id,
      CLASS: "class",
      STATE: "state",
      CALLS: "calls",
      NODES: ({ nodes }) => [...new Set(nodes)].join(" "),
    }),
    tableOf(groups, {
      GROUP: ({ name, id }) => name ?? id,
      STRATEGY: "strategy",
      STATE: "state",
      NODES: ({ nodes }) => nodes.map((node) => node ?? "-").join(" "),
    }),
    sweepTable(sweeps, isWatched),
    orphanTable(targets.orphans),
    paused.map(({ deployment, cause }) => `Paused: deployment ${deployment}. ${PAUSE_CAUSES[cause]}`).join("\n"),
    jobs.flatMap(({ id, problem }) => (problem ? `Job ${id}: ${printable(problem)}` : [])).join("\n"),
    targets.warnings.map((warning) => `Warning: ${printable(warning)}`).join("\n"),
  ];
  const counts = [
    ...(targets.count > 0 ? [`Targets    ${targets.count}`] : []),
    `Tasks      ${Object.entries(tasks)
      .map(([state, count]) => `${count} ${state}`)
      .join(", ")}`,
    `Objects    ${objects.count} (${formatSize(objects.bytes)})`,
    ...(redis ? [`Redis      ${formatSize(redis.used)} of ${formatSize(redis.limit)}`] : []),
    `Transfers  ${transfers.count} (${formatSize(transfers.bytes)}), of which ${peerTransfers.count} (${formatSize(peerTransfers.bytes)}) from peers`,
  ].join("\n");
  // A watched frame is cut at the bottom of the terminal, and the counts are what moves.
  return formatTables(isWatched ? [counts, ...tables] : [...tables, counts]);
}

async function embeddedStatus(): Promise<Status> {
  const { withInspector } = await import("../../cluster/admin/session.js");
  return withInspector(async (inspector) => {
    const [name] = (await inspector.source.partitions()) as [string];
    return { ...(await inspector.ask(name, { op: "status" }, null)), partitions: [{ name, holder: "embedded" }] };
  });
}

export async function status(flags: { json?: boolean; watch?: boolean }): Promise<void> {
  const look = (): Promise<Status> =>
    hasServices(process.env) ? clusterStatus(readSettings(process.env)) : embeddedStatus();
  const render = (found: Status): string =>
    flags.json ? printableJson(found, flags.watch ? 0 : 2) : formatStatus(found, flags.watch);
  if (flags.watch) await watch((use) => use(look), render, flags.json ? "lines" : "frames");
  else console.log(render(await look()));
}
