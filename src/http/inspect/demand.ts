// The demand as users and outside scalers see it, and the minimum as users give it.
import { type AnyTaskOptions, parseTaskOptions } from "../../protocol/options.js";
import type { Minimum } from "../../protocol/questions.js";
import { addAmounts, CPU, GPU, MEMORY, ONE } from "../../protocol/resources.js";
import { UsageError } from "../../protocol/errors.js";
import type { Demand, DemandReport, Wanted } from "../../protocol/views.js";
import { LEAST_ACTORS, SLOTS_PER_CPU } from "../../state/shapes.js";

export const LARGEST_MINIMUM = 100_000;
/** Of a shape's resources, and of its labels. */
const MOST_NAMES = 32;

type MinimumShape = Pick<AnyTaskOptions, "cpu" | "memory" | "resources" | "labels" | "executor"> & {
  count: number;
};

/** Work without a CPU counts as its share of one, or nothing would ever start a node for it. */
function amountsOf({ resources, count, isActor }: Wanted): [string, number][] {
  const cpu = resources[CPU] ?? 1 / (isActor ? LEAST_ACTORS : SLOTS_PER_CPU);
  return Object.entries({ ...resources, [CPU]: cpu }).map(([name, amount]) => [name, amount * count]);
}

function usedOn({ resources, slots, actors, lent }: Demand["nodes"][number]): [string, number][] {
  // Tasks that wait have lent their CPUs, and still need their node.
  const leastCpu = Math.max(slots / SLOTS_PER_CPU, actors / LEAST_ACTORS, Math.min(1, lent));
  return Object.entries(resources).map(([name, { used }]) => [name, name === CPU ? Math.max(used, leastCpu) : used]);
}

/** By resource. The API and the metrics share it, so that a scaler gets the same nodes from either. */
export function sumDemand(demand: Demand): Record<"unmet" | "minimum" | "wanted", Map<string, number>> {
  const bundles = demand.groups.flatMap((group) => group.bundles.flatMap((bundle) => Object.entries(bundle)));
  const unmet = addAmounts(new Map(), [...demand.unmet.flatMap(amountsOf), ...bundles]);
  const minimum = addAmounts(new Map(), demand.minimum.flatMap(amountsOf));
  const wanted = addAmounts(new Map(unmet), demand.nodes.flatMap(usedOn));
  for (const [name, least] of minimum) wanted.set(name, Math.max(least, wanted.get(name) ?? 0));
  return { unmet, minimum, wanted };
}

/** Thirty times 0.1 is a little over 3, which a scaler would round up to another node. */
export function rounded(amount: number): number {
  return Number.isInteger(amount) ? amount : Math.round(amount * ONE) / ONE;
}

/** `viewer` is null for an administrator. The sums have the resources in `always` even at 0: a scaler needs its path. */
export function reportDemand(demand: Demand, viewer: string | null, always: string[] = []): DemandReport {
  const { partition, unmet: shapes, groups, nodes } = demand;
  const { unmet, wanted } = sumDemand(demand);
  const names = [...new Set([CPU, MEMORY, GPU, ...always, ...wanted.keys()])];
  const plain = (sum: Map<string, number>): Record<string, number> =>
    Object.fromEntries(names.map((name) => [name, rounded(sum.get(name) ?? 0)]));
  return {
    partition,
    unmet: plain(unmet),
    wanted: plain(wanted),
    shapes,
    groups,
    minimum: demand.minimum.map((each) => (viewer === null || each.user === viewer ? each : { ...each, user: null })),
    nodes,
  };
}

/** `of` names an option as its user wrote it. */
export function parseMinimum(
  { count, ...needs }: MinimumShape,
  of: (option: string) => string,
): Minimum["bundles"][number] {
  if (count > LARGEST_MINIMUM) throw new UsageError(`${of("count")} must be at most ${LARGEST_MINIMUM}, not ${count}.`);
  for (const option of ["resources", "labels"] as const) {
    if (Object.keys(needs[option] ?? {}).length > MOST_NAMES)
      throw new UsageError(`${of(option)} has more than ${MOST_NAMES} names: give fewer.`);
  }
  const { demand, labels } = parseTaskOptions("minimum", needs, { of });
  return { demand, labels, count };
}
