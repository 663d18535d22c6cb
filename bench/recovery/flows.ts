// Work that flows through the cluster without piling up in it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { actor, get, task } from "heddle";
import { until } from "../../test/support/rig.js";
import { usageOf } from "../usage.js";
import type { Scenario } from "./scenarios.js";

const ITEMS = 1_000_000;
const PARTS = 5;

function* range(count: number): Generator<number> {
  for (let number = 0; number < count; number++) yield number;
}

const numbers = task("numbers", range);
const nap = task("nap", () => sleep(1000, process.pid), { concurrency: 500 });
const Echo = actor(
  "echo-actor",
  class {
    echo(number: number): number {
      return number;
    }
  },
);

const residentMiB = (pid: number): number => Math.round(usageOf(pid).rssKiB / 1024);

/** Nothing is released by hand, so the figures include what waits for garbage collection. */
function flow(values: () => AsyncIterable<number>): Scenario {
  return async (rig, report) => {
    const pids = { driver: process.pid, replica: (await until("a holder", () => rig.holder())).pid as number };
    const peaks = { driver: new Array<number>(PARTS).fill(0), replica: new Array<number>(PARTS).fill(0) };
    const started = performance.now();
    let count = 0;
    for await (const value of values()) {
      assert.equal(value, count);
      const part = Math.floor((PARTS * count) / ITEMS);
      if (++count % 5000 > 0) continue;
      for (const role of ["driver", "replica"] as const)
        peaks[role][part] = Math.max(peaks[role][part] ?? 0, residentMiB(pids[role]));
    }
    assert.equal(count, ITEMS);
    report("A million items", `${((performance.now() - started) / 1000).toFixed(0)} s`);
    for (const [role, each] of Object.entries(peaks))
      report(`The ${role}'s peak in each fifth, MiB`, each.join(", "), "flat");
  };
}

export const FLOWS: Record<string, Scenario> = {
  stream: flow(async function* () {
    for await (const ref of numbers.remote(ITEMS)) yield await get(ref);
  }),
  pool: flow(() => Echo.pool({ size: 2 }).echo.map(range(ITEMS))),

  async concurrency(_, report) {
    const started = performance.now();
    const pids = await get(Array.from({ length: 1000 }, () => nap.remote()));
    report("1,000 tasks of 1 s with concurrency 500", `${((performance.now() - started) / 1000).toFixed(2)} s`, "3 s");
    report("Their executors", `${new Set(pids).size}`, "2");
  },
};
