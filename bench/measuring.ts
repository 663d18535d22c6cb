// What every system's driver does with its workloads.
import { median } from "./median.js";

export const RUNS = 3;
export const WARM_UP_TASKS = 500;

/** A figure, with the times between which it was measured. */
export interface Measured {
  workload: string;
  value: number;
  from: number;
  to: number;
}

export function report(workload: string, value: number, from: number): void {
  console.log(JSON.stringify({ workload, value, from, to: Date.now() } satisfies Measured));
}

export async function measureMedian(workload: string, run: () => Promise<number>): Promise<void> {
  const [values, from] = [[] as number[], Date.now()];
  while (values.length < RUNS) values.push(await run());
  report(workload, median(values), from);
}

export const seconds = (millis: number): string => `${(millis / 1000).toFixed(2)} s`;

/** In milliseconds. */
export async function timed(action: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await action();
  return performance.now() - started;
}

/** The median time of a call, in milliseconds. */
export async function medianMillis(calls: number, call: (index: number) => Promise<void>): Promise<number> {
  const millis: number[] = [];
  for (let index = 0; index < calls; index++) {
    const start = performance.now();
    await call(index);
    millis.push(performance.now() - start);
  }
  return median(millis);
}
