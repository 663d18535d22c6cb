// What one completion costs the replica under 20 sweeps, over 10,000 targets and over 100,000.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { disconnect, setTargets, status, sweep } from "heddle";
import { formatTable } from "../src/cli/table.js";
import type { Stack } from "../src/cluster/stack.js";
import { readSettings } from "../src/config/settings.js";
import { connectTo } from "./connect.js";
import { withStack } from "./programs.js";
import { touch } from "./sweep-tasks.js";
import { usageOf } from "./usage.js";

const SIZES = [10_000, 100_000];
const SWEEPS = 20;
const PER_HOST = 10;
/** Completions. Both sizes are measured over the same ones, which the smaller has enough of. */
const WARM_UP = 30_000;
const MEASURED = 150_000;

async function declare(targets: number): Promise<void> {
  const paths = Array.from({ length: targets }, (_, index) => `host${Math.floor(index / PER_HOST)}/db${index}`);
  await setTargets(
    { "*": { limits: { concurrency: 2 } }, "*/*": { limits: { concurrency: 1 } } },
    { source: "limits" },
  );
  await setTargets(paths);
  const sweeps = [];
  while (sweeps.length < SWEEPS) sweeps.push(await sweep(`s${sweeps.length}`, touch, { targets: "*/*", paused: true }));
  while ((await status()).sweeps.some(({ total }) => total < targets)) await sleep(200);
  await Promise.all(sweeps.map((each) => each.resume()));
}

async function measure({ env, pids }: Stack, targets: number, toTheEnd: boolean) {
  await connectTo(readSettings(env));
  let peakKiB = 0;
  async function reach(completions: number) {
    for (; ; await sleep(200)) {
      const { sweeps, tasks } = await status();
      const { cpuSeconds, rssKiB } = usageOf(pids.schedulers[0]!);
      const done = sweeps.reduce((sum, each) => sum + each.done, 0);
      peakKiB = Math.max(peakKiB, rssKiB);
      assert.equal(tasks.failed, 0);
      if (done >= completions) return { done, finished: tasks.finished, cpuSeconds, at: performance.now() };
    }
  }
  await declare(targets);
  const [from, to] = [await reach(WARM_UP), await reach(WARM_UP + MEASURED)];
  if (toTheEnd) assert.equal((await reach(SWEEPS * targets)).finished, SWEEPS * targets);
  const done = to.done - from.done;
  return { micros: (1e6 * (to.cpuSeconds - from.cpuSeconds)) / done, rate: (1000 * done) / (to.at - from.at), peakKiB };
}

export async function compareFleets({ whole = false }: { whole?: boolean }): Promise<void> {
  const rows: (string | number)[][] = [];
  let smallest: number | undefined;
  for (const targets of SIZES) {
    const run = (stack: Stack) => measure(stack, targets, whole).finally(disconnect);
    const { micros, rate, peakKiB } = await withStack({ nodes: 1, cpus: 2 }, run);
    smallest ??= micros;
    rows.push([
      targets,
      Math.round(rate),
      Math.round(micros),
      (micros / smallest).toFixed(2),
      Math.round(peakKiB / 1024),
    ]);
  }
  console.log(formatTable(["TARGETS", "RUNS, /s", "REPLICA'S CPU, µs EACH", "RATIO", "REPLICA'S PEAK, MiB"], rows, ""));
}
