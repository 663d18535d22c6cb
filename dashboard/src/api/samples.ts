// The charts' past. The cluster keeps only totals, so it is what this tab has seen.
import { createContext, useState } from "react";
import type { NodeStatus, Status } from "../../../src/protocol/status";
import type { Polled } from "./use-api";

const WINDOW_MS = 180_000;
const SHORTEST_MS = 900;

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

export function useSampling({ data, at }: Polled<Status>): Sample[] {
  const [past, setPast] = useState<{ at: number; tasks?: Status["tasks"]; samples: Sample[] }>({ at: 0, samples: [] });
  // A partition without a holder is missing from the totals, and its return would look like a burst.
  if (!data || at - past.at < SHORTEST_MS || data.partitions.some(({ holder }) => !holder)) return past.samples;
  const { tasks, nodes } = data;
  const samples = past.samples.filter((sample) => sample.at > at - WINDOW_MS);
  if (past.tasks) {
    const rate = (now: number, before: number): number => Math.max(0, (1000 * (now - before)) / (at - past.at));
    const [finished, failed] = [rate(tasks.finished, past.tasks.finished), rate(tasks.failed, past.tasks.failed)];
    samples.push({ at, finished, failed, cpu: totalsOf(nodes).get("cpu")?.used ?? 0 });
  }
  setPast({ at, tasks, samples });
  return samples;
}
