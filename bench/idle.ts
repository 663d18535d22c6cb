// What a replica and a node cost while they have nothing to do.
import { setTimeout as sleep } from "node:timers/promises";
import { withStack } from "./programs.js";
import { usageOf } from "./usage.js";

/** Keeps the work of starting, and the garbage collections that follow it, out of the measurement. */
const SETTLE_SECONDS = 15;
const MEASURE_SECONDS = 10;

export interface IdleCost {
  role: string;
  rssMiB: number;
  /** Of one core. */
  cpuPercent: number;
}

async function observe(role: string, pid: number): Promise<IdleCost> {
  await sleep(SETTLE_SECONDS * 1000);
  const before = usageOf(pid);
  await sleep(MEASURE_SECONDS * 1000);
  const { cpuSeconds, rssKiB } = usageOf(pid);
  return { role, rssMiB: rssKiB / 1024, cpuPercent: (100 * (cpuSeconds - before.cpuSeconds)) / MEASURE_SECONDS };
}

export function measureIdle(cpus: number): Promise<IdleCost[]> {
  return withStack({ nodes: 1, cpus }, ({ pids }) =>
    Promise.all([observe("replica", pids.schedulers[0]!), observe("node", pids.nodes[0]!)]),
  );
}
