// A very long run beside a short one, and very many runs that sleep through a failover.
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { disconnect, get, status } from "heddle";
import { startStack, type Stack } from "../../src/cluster/stack.js";
import { readSettings } from "../../src/config/settings.js";
import { formatSize } from "../../src/protocol/units.js";
import { connectTo } from "../connect.js";
import { seconds, timed } from "../measuring.js";
import { median } from "../median.js";
import { BARE_ENV } from "../programs.js";
import { inRow, sleeper } from "./flows.js";

const MANY = 100_000;
/** The sleepers begin to be due this long after the first is called, at this many each second. */
const NAP = 70_000;
const DUE_EACH_SECOND = 1000;

async function drive(schedulers: number, body: (stack: Stack) => Promise<void>): Promise<void> {
  const stack = await startStack({ nodes: 1, cpus: 2, schedulers, only: ["redis", "s3"], env: BARE_ENV });
  try {
    await connectTo(readSettings(stack.env));
    await body(stack).finally(disconnect);
  } finally {
    await stack.stop();
  }
}

/** Redis's, and that of the processes. */
async function memory(pids: number[]): Promise<number[]> {
  const resident = (pid: number): number =>
    1024 * Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  return [(await status()).redis?.used ?? NaN, ...pids.map(resident)];
}

function growth(before: number[], after: number[], names: string[]): string {
  return names
    .map((name, at) => `${name} ${formatSize(Math.max(0, Math.round((after[at]! - before[at]!) / MANY)))}`)
    .join(", ");
}

export function measureLongRun(): Promise<void> {
  return drive(1, async ({ pids }) => {
    const each = async (steps: number): Promise<number> => (await timed(() => get(inRow.remote(steps)))) / steps;
    await each(5000);
    const short = median([await each(1000), await each(1000), await each(1000)]);
    const before = await memory(pids.schedulers);
    let most = before;
    const watching = setInterval(
      () => void memory(pids.schedulers).then((now) => (most = now.map((used, at) => Math.max(used, most[at]!)))),
      1000,
    );
    const long = await each(MANY).finally(() => clearInterval(watching));
    console.log(`A step takes ${short.toFixed(2)} ms in a run of 1,000, and ${long.toFixed(2)} ms in one of 100,000.`);
    console.log(`Memory for each step: ${growth(before, most, ["Redis", "replica"])}.`);
  });
}

export function measureSleepers(): Promise<void> {
  return drive(2, async ({ pids }) => {
    await get(sleeper.remote(0));
    const [partition] = (await status()).partitions;
    const leader = pids.schedulers.find((pid) => partition?.holder?.includes(`-${pid}-`))!;
    const watched = [leader, ...pids.nodes];
    const before = await memory(watched);
    const first = Date.now() + NAP;
    const refs = Array.from({ length: MANY }, (_, index) => sleeper.remote(first + (index * 1000) / DUE_EACH_SECOND));
    const isAsleep = async (): Promise<boolean> =>
      status().then(({ tasks }) => tasks.waiting === MANY || Date.now() > first);
    const took = await timed(async () => {
      while (!(await isAsleep())) await pause(500);
    });
    await pause(3000);
    const { tasks } = await status();
    console.log(`After ${seconds(took)}, ${tasks.waiting} runs sleep and ${tasks.running} run.`);
    console.log(`Memory for each: ${growth(before, await memory(watched), ["Redis", "replica", "node"])}.`);
    // While they are waking.
    await pause(first + 5000 - Date.now());
    process.kill(leader, "SIGKILL");
    const late = (await get(refs)).sort((a, b) => a - b);
    const at = (share: number): number => Math.round(late[Math.floor(share * (MANY - 1))]!);
    console.log(`After a failover they woke ${at(0)} to ${at(1)} ms late: median ${at(0.5)}, 99% within ${at(0.99)}.`);
  });
}
