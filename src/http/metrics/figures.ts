// Turns a leader's answers into samples. No job, user or task is named.
import { LISTS } from "../../protocol/lists.js";
import { addAmounts } from "../../protocol/resources.js";
import { PAUSE_CAUSES, type QueueStatus, type Status } from "../../protocol/status.js";
import type { Demand, Meters } from "../../protocol/views.js";
import { rounded, sumDemand } from "../inspect/demand.js";
import type { Samples } from "./families.js";
import { type LabelValues, OTHER } from "./label-values.js";

const SHOWN_SHAPES = 10;
const LONGEST_SHAPE = 200;

interface Figures {
  status: Status;
  meters: Meters;
  demand: Demand;
}

type Counted = { resources: Record<string, number>; count: number };

function addWork(samples: Samples, { tasks, objects, transfers, peerTransfers, jobs, actors, groups }: Status): void {
  for (const state of ["waiting", "ready", "running"] as const) samples.add("heddle_tasks", tasks[state], { state });
  for (const outcome of ["finished", "failed", "cancelled"] as const)
    samples.add("heddle_tasks_ended_total", tasks[outcome], { outcome });
  const s3 = { count: transfers.count - peerTransfers.count, bytes: transfers.bytes - peerTransfers.bytes };
  for (const [source, { count, bytes }] of Object.entries({ peer: peerTransfers, s3 })) {
    samples.add("heddle_transfers_total", count, { source });
    samples.add("heddle_transfer_bytes_total", bytes, { source });
  }
  samples.add("heddle_objects", objects.count);
  samples.add("heddle_object_bytes", objects.bytes);
  samples.countStates("heddle_jobs", LISTS.jobs.states, jobs);
  samples.countStates("heddle_actors", LISTS.actors.states, actors);
  samples.countStates("heddle_placement_groups", LISTS.groups.states, groups);
}

function addNodes(samples: Samples, { nodes }: Status, values: LabelValues): void {
  for (const { name, resources, usage } of nodes) {
    const own = samples.with({ node: values.nodes.admit(name) ? name : OTHER });
    for (const [given, { total, used }] of Object.entries(resources)) {
      if (given.startsWith(":")) continue;
      own.add("heddle_node_capacity", total, { resource: values.offeredResource(given) });
      own.add("heddle_node_allocated", used, { resource: values.offeredResource(given) });
    }
    if (!usage) continue;
    for (const resource of ["cpu", "memory", "disk"] as const)
      own.add("heddle_node_measured", usage[resource].used, { resource });
  }
}

function addMemory(samples: Samples, { redis, paused }: Status): void {
  if (redis) samples.add("heddle_redis_memory_bytes", redis.used);
  if (redis) samples.add("heddle_redis_limit_bytes", redis.limit);
  for (const cause of Object.keys(PAUSE_CAUSES))
    samples.add("heddle_deployments_paused", paused.filter((each) => each.cause === cause).length, { cause });
}

function addMeters(samples: Samples, meters: Meters): void {
  samples.addHistogram("heddle_task_wait_seconds", meters.wait);
  samples.addHistogram("heddle_task_run_seconds", meters.run);
  samples.addHistogram("heddle_commit_seconds", meters.commit);
  samples.addHistogram("heddle_scheduling_seconds", meters.step);
  samples.addHistogram("heddle_event_loop_lag_seconds", meters.loopLag);
  for (const [handler, millis] of Object.entries(meters.handlers))
    samples.add("heddle_handler_seconds_total", millis / 1000, { handler });
  samples.add("heddle_run_records_dropped_total", meters.droppedRecords);
  samples.add("heddle_inbox_lag_seconds", meters.inboxLag / 1000);
  samples.add("heddle_locality_hits_total", meters.localityHits);
  samples.add("heddle_locality_misses_total", meters.localityMisses);
  samples.add("heddle_cleanup_failures_total", meters.cleanupFailures);
}

/** A dynamic queue is often named after a user, so it counts only in the queues above it. */
function addTenants(samples: Samples, queues: QueueStatus[], values: LabelValues): void {
  samples.countStates("heddle_tenant_queues", LISTS.queues.states, queues);
  const depth = ({ path }: QueueStatus): number => path.split(".").length;
  const configured = queues.filter(({ state }) => state === "configured").sort((a, b) => depth(a) - depth(b));
  for (const { path: queue, guaranteed, max, used } of configured.filter(({ path }) => values.queues.admit(path))) {
    const zeros = Object.fromEntries(["cpu", ...Object.keys({ ...guaranteed, ...max })].map((name) => [name, 0]));
    for (const [family, amounts] of [
      ["heddle_tenant_guaranteed", guaranteed],
      ["heddle_tenant_max", max],
      ["heddle_tenant_used", { ...zeros, ...used }],
    ] as const)
      for (const [name, amount] of Object.entries(amounts))
        samples.add(family, amount, { queue, resource: values.offeredResource(name) });
  }
}

function sumBy(entries: [string, number][]): Map<string, number> {
  return addAmounts(new Map(), entries);
}

function addShapes(samples: Samples, unmet: Counted[], values: LabelValues): void {
  const shapeOf = ({ resources }: Counted): string =>
    Object.entries(resources)
      .map(([name, amount]) => `${values.askedResource(name)}=${amount}`)
      .sort()
      .join(",") || "(nothing)";
  const counts = [...sumBy(unmet.map((each) => [shapeOf(each), each.count]))].sort(([, a], [, b]) => b - a);
  samples.add("heddle_demand_unmet_shapes", 0, { shape: OTHER });
  for (const [rank, [shape, count]] of counts.entries()) {
    const isShown = rank < SHOWN_SHAPES && shape.length <= LONGEST_SHAPE && values.shapes.admit(shape);
    samples.add("heddle_demand_unmet_shapes", count, { shape: isShown ? shape : OTHER });
  }
}

function addDemand(samples: Samples, demand: Demand, values: LabelValues): void {
  const { nodes } = demand;
  samples.countStates("heddle_nodes", LISTS.nodes.states, nodes);
  samples.add(
    "heddle_nodes_idle",
    nodes.filter(({ state, idleFor }) => idleFor !== null && state !== "draining").length,
  );
  const onNodes = (field: "total" | "used"): Map<string, number> =>
    sumBy(
      nodes.flatMap(({ resources }) =>
        Object.entries(resources).map(([name, use]): [string, number] => [values.offeredResource(name), use[field]]),
      ),
    );
  const asked = (sum: Map<string, number>): Map<string, number> =>
    sumBy([...sum].map(([name, amount]) => [values.askedResource(name), amount]));
  const { unmet, minimum, wanted } = sumDemand(demand);
  const sums = [
    ["heddle_resource_capacity", onNodes("total")],
    ["heddle_resource_used", onNodes("used")],
    ["heddle_demand_minimum", asked(minimum)],
    ["heddle_demand_unmet", asked(unmet)],
    ["heddle_demand_wanted", asked(wanted)],
  ] as const;
  for (const resource of new Set([...values.resources, ...sums.flatMap(([, sum]) => [...sum.keys()])]))
    for (const [family, sum] of sums) samples.add(family, rounded(sum.get(resource) ?? 0), { resource });
  const bundles = demand.groups.flatMap((group) => group.bundles.map((resources) => ({ resources, count: 1 })));
  addShapes(samples, [...demand.unmet, ...bundles], values);
}

export function addFigures(samples: Samples, { status, meters, demand }: Figures, values: LabelValues): void {
  values.expire();
  addWork(samples, status);
  addNodes(samples, status, values);
  addMemory(samples, status);
  addMeters(samples, meters);
  addTenants(samples, status.queues, values);
  addDemand(samples, demand, values);
}
