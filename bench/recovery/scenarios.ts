import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { get, put, status } from "heddle";
import { until } from "../../test/support/rig.js";
import type { Command, Rig } from "../../test/support/rig.js";
import { seconds, timed } from "../measuring.js";
import { echo, invert, make } from "./tasks.js";

const MIB = 2 ** 20;
export const QUEUED = 1_000_000;
export const LONG = 600_000;
export const HOARDER = fileURLToPath(new URL("hoarder.ts", import.meta.url));
const FLOOD = fileURLToPath(new URL("flood.ts", import.meta.url));

type Report = (what: string, figure: string, target?: string) => void;
export type Scenario = (rig: Rig, report: Report) => Promise<void>;

const leaderOf = (rig: Rig): Promise<Command> => until("a holder", () => rig.holder());
const nodeIds = async (): Promise<string[]> => (await status()).nodes.map(({ id }) => id);

/** How many of these nodes the cluster no longer has. One that rejoins has a new id. */
async function givenUp(before: string[]): Promise<string> {
  const now = await nodeIds();
  return `${before.filter((id) => !now.includes(id)).length}`;
}

/** The longest of the round trips that are made, one after the other, while `action` runs. */
async function worstRoundTrip(action: () => Promise<unknown>): Promise<number> {
  let worst = 0;
  let isOver = false;
  const probe = async (): Promise<void> => {
    for (let trip = 0; !isOver; trip++)
      worst = Math.max(worst, await timed(async () => assert.equal(await get(echo.remote(trip)), trip)));
  };
  await Promise.all([probe(), action().finally(() => (isOver = true))]);
  return worst;
}

function failover(signal: NodeJS.Signals, target: string): Scenario {
  return async (rig, report) => {
    const pauses: number[] = [];
    for (let round = 0; round < 3; round++) {
      const holder = await leaderOf(rig);
      const replace = async (): Promise<void> => {
        await sleep(500);
        await holder.kill(signal);
        await get(echo.remote(0));
      };
      pauses.push(await worstRoundTrip(replace));
      await rig.daemon(["scheduler"]);
    }
    report(`Pause in work after ${signal} of the holder, three times`, pauses.map(seconds).join(", "), target);
  };
}

const s3Outage: Scenario = async (rig, report) => {
  const nodes = await nodeIds();
  await rig.s3.kill("SIGKILL");
  const results = get(Array.from({ length: 20 }, (_, fill) => invert.remote(make.remote(MIB, fill))));
  report("Worst round trip of a small task while S3 is away", seconds(await worstRoundTrip(() => sleep(30_000))));
  await rig.s3.restart();
  report("From its return after 30 s to the last large result", seconds(await timed(() => results)));
  (await results).forEach((bytes, fill) => assert.deepEqual([bytes[0], bytes[1]], [255 - fill, fill]));
  report("Nodes given up", await givenUp(nodes), "0");
};

const million: Scenario = async (rig, report) => {
  const nodes = await nodeIds();
  const hoarder = rig.heddle(["run", HOARDER, `${QUEUED}`]);
  const queued = (): boolean => (assert(!hoarder.hasEnded, hoarder.stderr.join("\n")), hoarder.stdout.length > 0);
  report("Queueing a million tasks", seconds(await timed(() => until("the tasks to be queued", queued, LONG))));

  // The standby loads a task once it has waited for a moment.
  await sleep(3000);
  let tenures = await rig.tenures();
  await (await leaderOf(rig)).kill();
  report("Takeover with them queued, from kill -9 to a result", seconds(await timed(() => get(echo.remote(0)))));
  report(
    "Of that, from taking the lock to the first step",
    /in ([^"]+)\."/.exec((await leaderOf(rig)).stderr.findLast((line) => line.includes("Holding"))!)![1]!,
    "1 s",
  );
  await rig.daemon(["scheduler"]);
  assert.equal((await status()).jobs.find(({ name }) => name === "hoarder.ts")?.tasks, QUEUED);
  report("Takeovers", `${(await rig.tenures()) - tenures}`, "1");

  tenures = await rig.tenures();
  await hoarder.kill();
  const isGone = async (): Promise<boolean> => (await sleep(500), (await status()).jobs.length === 1);
  let worst = 0;
  const took = await timed(async () => (worst = await worstRoundTrip(() => until("the job's end", isGone, LONG))));
  report("From kill -9 of their driver to the end of its job", seconds(took));
  report("Another job's worst round trip meanwhile", seconds(worst), "under 1 s");
  report("Moves of the lock meanwhile", `${(await rig.tenures()) - tenures}`, "0");
  report("Nodes given up", await givenUp(nodes), "0");
};

const memory: Scenario = async (rig, report) => {
  const nodes = await nodeIds();
  await rig.client.config("SET", "maxmemory", "256mb");
  const flood = rig.heddle(["run", FLOOD, "20000"]);
  let worst = 0;
  const took = await timed(async () => (worst = await worstRoundTrip(() => flood.ended)));
  assert.equal(await flood.ended, 0, flood.stderr.join("\n"));
  const { finished, refused } = JSON.parse(flood.stdout.join("")) as Record<string, number>;
  report("20,000 calls of 90 KiB at maxmemory 256mb", `${seconds(took)}, ${finished} finished, ${refused} refused`);
  report("Another job's worst round trip meanwhile", seconds(worst));
  report("Nodes given up", await givenUp(nodes), "0");
};

const gibibyte: Scenario = async (_, report) => {
  const nodes = await nodeIds();
  const value = new Uint8Array(1024 * MIB).fill(7);
  const took = await timed(async () => {
    const result = await get(invert.remote(put(value)));
    value[0] = value[value.length - 1] = 248;
    assert.equal(Buffer.compare(result, value), 0);
  });
  report("1 GiB through put, a task and get", seconds(took));
  report("Nodes given up", await givenUp(nodes), "0");
};

export const SCENARIOS: Record<string, Scenario> = {
  kill: failover("SIGKILL", "5 s"),
  term: failover("SIGTERM", "1 s"),
  s3: s3Outage,
  million,
  memory,
  gibibyte,
};
