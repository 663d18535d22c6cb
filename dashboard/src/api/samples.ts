// The charts' past. The cluster keeps only totals, so it is what this tab has seen.
import { createContext, useState } from "react";
import type { NodeStatus, Status } from "../../../src/protocol/status";
import type { Polled } from "./use-api";

const WINDOW_MS = 180_000;
const SHORTEST_MS = 900;
/** An answer that comes late would otherwise look like a dip and then a burst. */
const AVERAGED_MS = 4500;

/** Rates are per second, and `cpu` is what is allocated. */
export interface Sample {
  at: number;
  finished: number;
  failed: number;
  cpu: number;
}

export const SamplesContext = createContext<Sample[]>([]);

export function totalsOf(nodes: NodeStatus[]): Map<string, { used: number; total: number }> {
  const totals = new Map<string, { used: number; total: number }>();
  for (const [name, { used, total }] of nodes.flatMap(({ resources }) => Object.entries(resources))) {
    const before = totals.get(name) ?? { used: 0, total: 0 };
    if (!name.startsWith(":")) totals.set(name, { used: before.used + used, total: before.total + total });
  }
  return totals;
}

interface Past {
  /** The latest totals, oldest first. */
  totals: { at: number; tasks: Status["tasks"] }[];
  samples: Sample[];
}

export function sampled(past: Past, at: number, { tasks, nodes, partitions }: Status): Past {
  const last = past.totals.at(-1);
  // A partition without a holder is missing from the totals, and its return would look like a burst.
  if ((last && at - last.at < SHORTEST_MS) || partitions.some(({ holder }) => !holder)) return past;
  const totals = past.totals.filter((each) => each === last || each.at >= at - AVERAGED_MS);
  const samples = past.samples.filter((sample) => sample.at > at - WINDOW_MS);
  const [first] = totals;
  if (first) {
    const rate = (of: "finished" | "failed"): number =>
      Math.max(0, (1000 * (tasks[of] - first.tasks[of])) / (at - first.at));
    samples.push({
      at,
      finished: rate("finished"),
      failed: rate("failed"),
      cpu: totalsOf(nodes).get("cpu")?.used ?? 0,
    });
  }
  return { totals: [...totals, { at, tasks }], samples };
}

export function useSampling({ data, at }: Polled<Status>): Sample[] {
  const [past, setPast] = useState<Past>({ totals: [], samples: [] });
  const now = data ? sampled(past, at, data) : past;
  if (now !== past) setPast(now);
  return now.samples;
}
