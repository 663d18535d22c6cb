import { plainAmount } from "../protocol/resources.js";
import type { NodeStatus, Status } from "../protocol/status.js";
import type { Node } from "./records.js";
import type { Tables } from "./tables.js";

function nodeStatus({ id, profile, state, used, attempts }: Node, partition: string): NodeStatus {
  const resources = profile.capacity.map(([name, total]) => [
    name,
    { total: plainAmount(name, total), used: plainAmount(name, used.get(name) ?? 0) },
  ]);
  return {
    id,
    name: profile.name,
    partition,
    state: state === "draining" ? "draining" : "alive",
    resources: Object.fromEntries(resources) as NodeStatus["resources"],
    labels: Object.fromEntries(profile.labels),
    tasks: attempts.size,
  };
}

/** Reads counters only, so it costs the same with a million tasks. */
export function statusOf(tables: Tables): Status {
  const { partition } = tables.setup;
  const { waiting, delayed, ready, assigned } = tables.taskCounts;
  const { finished = 0, failed = 0, transfers = 0, transferBytes = 0 } = tables.totals.get("totals") ?? {};
  return {
    partitions: [{ name: partition, holder: null }],
    nodes: [...tables.nodes.values()]
      .filter(({ state }) => state !== "joining")
      .sort((a, b) => a.joined - b.joined)
      .map((node) => nodeStatus(node, partition)),
    jobs: [...tables.jobs.values()].map(({ id, profile, phase, unfinished }) => ({
      id,
      name: profile.name,
      partition,
      state: phase,
      tags: Object.fromEntries(profile.tags),
      tasks: unfinished,
    })),
    tasks: { waiting: waiting + delayed, ready, running: assigned, finished, failed },
    objects: { count: tables.objects.size, bytes: tables.objectBytes },
    transfers: { count: transfers, bytes: transferBytes },
  };
}
