// What a replica and a node cost while they have nothing to do.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { withStack } from "./programs.js";

/** Keeps the work of starting, and the garbage collections that follow it, out of the measurement. */
const SETTLE_SECONDS = 15;
const MEASURE_SECONDS = 10;
/** Linux reports CPU time in hundredths of a second, whatever its kernel's tick. */
const TICKS_PER_SECOND = 100;

export interface IdleCost {
  role: string;
  rssMiB: number;
  /** Of one core. */
  cpuPercent: number;
}

const ps = (field: string, pid: number): string =>
  execFileSync("ps", ["-o", `${field}=`, "-p", `${pid}`], { encoding: "utf8" });

function usageOf(pid: number): { cpuSeconds: number; rssKiB: number } {
  // Linux's ps rounds CPU time to whole seconds.
  if (!existsSync(`/proc/${pid}/stat`)) {
    const parts = ps("time", pid).split(":");
    return { cpuSeconds: parts.reduce((total, part) => 60 * total + Number(part), 0), rssKiB: Number(ps("rss", pid)) };
  }
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const afterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [user, system] = afterName.slice(11);
  const rss = /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return { cpuSeconds: (Number(user) + Number(system)) / TICKS_PER_SECOND, rssKiB: Number(rss) };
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
