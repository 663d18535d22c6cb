// The load of the past, as time series.
import type { Millis } from "./ids.js";

/** How long each range is, and each of its points. */
export const RANGES = {
  hour: { length: 3_600_000, step: 15_000 },
  day: { length: 86_400_000, step: 600_000 },
  week: { length: 604_800_000, step: 3_600_000 },
} as const;

export type RangeName = keyof typeof RANGES;
export const RANGE_NAMES = Object.keys(RANGES) as [RangeName, ...RangeName[]];

export interface SeriesFilter {
  range: RangeName;
  node?: string | undefined;
  /** A tenant queue, with those below it. */
  queue?: string | undefined;
}

/** Counts and integrals over a stretch of time. They add up over time, over tenants and over partitions. */
export type Sums = [
  finished: number,
  failed: number,
  started: number,
  waitedMillis: number,
  readyMillis: number,
  cpuMillis: number,
];

export function noSums(): Sums {
  return [0, 0, 0, 0, 0, 0];
}

export function addSums(to: Sums, more: Sums): Sums {
  return to.map((value, index) => value + (more[index] ?? 0)) as Sums;
}

/** What a leader has of a range, as far as `until`. A point in which nothing happened is left out. */
export interface SeriesPart {
  until: Millis;
  points: [start: Millis, sums: Sums][];
}

export interface Point {
  at: Millis;
  /** Tasks a second. */
  finished: number;
  failed: number;
  /** The mean number of tasks that waited for a node. */
  waiting: number;
  /** How long the tasks that started had waited for one, in the mean. Null if none started. */
  timeToStart: Millis | null;
  /** The mean number of allocated CPUs. */
  cpu: number;
}

export function pointsOf(range: RangeName, parts: SeriesPart[]): Point[] {
  const { length, step } = RANGES[range];
  const until = Math.max(0, ...parts.map((part) => part.until));
  const all = new Map<Millis, Sums>();
  for (const [at, sums] of parts.flatMap(({ points }) => points)) all.set(at, addSums(sums, all.get(at) ?? noSums()));
  const last = Math.ceil(until / step - 1) * step;
  return Array.from({ length: parts.length > 0 ? length / step : 0 }, (_, index) => {
    const at = last - length + (index + 1) * step;
    const [finished, failed, started, waited, ready, cpu] = all.get(at) ?? noSums();
    const millis = Math.min(step, Math.max(1000, until - at));
    return {
      at,
      finished: (1000 * finished) / millis,
      failed: (1000 * failed) / millis,
      waiting: ready / millis,
      timeToStart: started > 0 ? waited / started : null,
      cpu: cpu / millis,
    };
  });
}
