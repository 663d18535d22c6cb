import type { NodeStatus, Status } from "../protocol/status.js";
import { formatSize } from "../protocol/units.js";
import { clusterStatus } from "../replica/status.js";
import { readSettings } from "../support/settings.js";
import { formatPlain, formatTable, printable } from "./table.js";
import { formatOrphans, formatSweeps } from "./targets/format.js";

function list(amounts: Record<string, number>): string {
  return Object.entries(amounts)
    .map(([name, amount]) => `${name} ${formatPlain(name, amount)}`)
    .join(", ");
}

function formatUse({ resources }: NodeStatus): string {
  return Object.entries(resources)
    .map(([name, { used, total }]) => `${name} ${formatPlain(name, used)}/${formatPlain(name, total)}`)
    .join(", ");
}

function formatStatus(found: Status): string {
  const { partitions, queues, nodes, jobs, actors, groups, targets, sweeps, tasks, objects, transfers } = found;
  const labels = (node: NodeStatus): string =>
    Object.entries(node.labels)
      .map((pair) => pair.join("="))
      .join(" ");
  return [
    formatTable(
      ["PARTITION", "SCHEDULER"],
      partitions.map(({ name, holder }) => [name, holder ?? `none: start one with "heddle scheduler"`]),
      "",
    ),
    formatTable(
      ["NODE", "PARTITION", "STATE", "TASKS", "IN USE", "LABELS"],
      nodes.map((node) => [node.name, node.partition, node.state, node.tasks, formatUse(node), labels(node)]),
      `No nodes. Start one with "heddle node".`,
    ),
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
          ...[used, guaranteed, max].map(list),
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
    formatSweeps(sweeps),
    formatOrphans(targets.orphans),
    targets.warnings.map((warning) => `Warning: ${printable(warning)}`).join("\n"),
    [
      ...(targets.count > 0 ? [`Targets    ${targets.count}`] : []),
      `Tasks      ${Object.entries(tasks)
        .map(([state, count]) => `${count} ${state}`)
        .join(", ")}`,
      `Objects    ${objects.count} (${formatSize(objects.bytes)})`,
      `Transfers  ${transfers.count} (${formatSize(transfers.bytes)})`,
    ].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

export async function status({ json }: { json?: boolean }): Promise<number> {
  const found = await clusterStatus(readSettings(process.env));
  console.log(json ? JSON.stringify(found, null, 2) : formatStatus(found));
  return 0;
}
