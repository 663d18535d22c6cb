// What more nodes would be good for, and which nodes are not needed.
import type { Millis } from "../../protocol/ids.js";
import { addAmounts, CPU, plainAmount, plainAmounts } from "../../protocol/resources.js";
import type { Demand, Wanted } from "../../protocol/views.js";
import { totalOf } from "../../state/handles.js";
import { allows, headroomOf, type Quota } from "../../state/quotas.js";
import { ACTOR, SLOT } from "../../state/shapes.js";
import type { TaskSet } from "../../state/task-sets.js";
import { nodeStatus } from "../../state/views.js";
import type { ScalingTables } from "./state.js";

/** How many more allocations of the task set its job's quotas would allow, after those that other task sets were counted for. */
function allowedFor({ job, shape }: TaskSet, wanted: number, promised: Map<Quota, Map<string, number>>): number {
  const rooms = job.limits.flatMap((quota) =>
    shape.demand.map(
      ([name, amount]) => (headroomOf(quota, name, shape.isLasting) - (promised.get(quota)?.get(name) ?? 0)) / amount,
    ),
  );
  const count = Math.max(0, Math.floor(Math.min(wanted, ...rooms)));
  for (const quota of job.limits)
    promised.set(
      quota,
      addAmounts(
        promised.get(quota) ?? new Map(),
        shape.demand.map(([name, amount]) => [name, amount * count]),
      ),
    );
  return count;
}

function unmetOf(tables: ScalingTables): Wanted[] {
  const promised = new Map<Quota, Map<string, number>>();
  const byShape = new Map<string, Wanted>();
  for (const taskSet of tables.backlog) {
    const { demand, labels, concurrency, bundles, isLasting } = taskSet.shape;
    const count = bundles ? 0 : allowedFor(taskSet, Math.ceil(taskSet.ready / concurrency), promised);
    const key = JSON.stringify([plainAmounts(demand), labels, isLasting]);
    const wanted = byShape.get(key) ?? {
      resources: plainAmounts(demand),
      labels: Object.fromEntries(labels),
      count: 0,
      ...(isLasting && { isActor: true }),
    };
    wanted.count += count;
    if (count > 0) byShape.set(key, wanted);
  }
  return [...byShape.values()];
}

export function demandOf(tables: ScalingTables): Demand {
  const { partition } = tables.setup;
  const groups = [...tables.pendingGroups].flatMap(({ strategy, bundles, handle }) => {
    const missing = bundles.filter(({ node }) => !node);
    const isAllowed = tables.jobs.get(handle.job)?.limits.every((quota) => allows(quota, totalOf(missing), true, true));
    const nodes = bundles.flatMap(({ node }) => node?.id ?? []);
    return isAllowed ? { strategy, bundles: missing.map(({ demand }) => plainAmounts(demand)), nodes } : [];
  });
  const minimum = [...tables.minimums.values()].flatMap(({ id: user, bundles }) =>
    bundles.map(({ demand, labels, count }) => ({
      user,
      resources: plainAmounts(demand),
      labels: Object.fromEntries(labels),
      count,
    })),
  );
  const nodes = [...tables.nodes.values()]
    .filter(({ state }) => state !== "joining")
    .map((node) => {
      const { id, name, state, resources, labels } = nodeStatus(node, partition);
      const isIdle = node.idleSince !== null && node.attempts.size + node.bundles.size === 0;
      const idleFor = isIdle ? tables.now - (node.idleSince as Millis) : null;
      const [slots, actors] = [node.used.get(SLOT) ?? 0, node.used.get(ACTOR) ?? 0];
      return { id, name, state, resources, labels, idleFor, slots, actors, lent: plainAmount(CPU, node.lent) };
    });
  return { partition, unmet: unmetOf(tables), groups, minimum, nodes };
}
