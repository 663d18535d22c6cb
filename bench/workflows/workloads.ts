// The three workloads, for any engine that can run a workflow of empty steps.
import { measureMedian, timed } from "../measuring.js";

export interface Engine {
  /** Each gives how many steps it has run. */
  inRow(steps: number): Promise<number>;
  sideBySide(steps: number): Promise<number>;
}

export const WORKLOADS = {
  row: "100 steps in a row, ms a step",
  runs: "runs of 3 steps, 100 at a time, runs/s",
  side: "300 steps side by side, steps/s",
};

async function check(steps: number, run: Promise<number>): Promise<void> {
  if ((await run) !== steps) throw new Error(`A run of ${steps} steps gave ${await run}.`);
}

async function manyRuns(engine: Engine, count: number): Promise<void> {
  const lane = async (): Promise<void> => {
    while (count-- > 0) await check(3, engine.inRow(3));
  };
  await Promise.all(Array.from({ length: 100 }, lane));
}

export async function measure(engine: Engine): Promise<void> {
  await manyRuns(engine, 400);
  await measureMedian("row", async () => (await timed(() => check(100, engine.inRow(100)))) / 100);
  await measureMedian("runs", async () => 400_000 / (await timed(() => manyRuns(engine, 400))));
  await measureMedian("side", async () => 300_000 / (await timed(() => check(300, engine.sideBySide(300)))));
}
