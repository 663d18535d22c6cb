// A tenant that arrives while another has a million tiny tasks queued.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { disconnect, get, status } from "heddle";
import { until } from "../../test/support/rig.js";
import { connectTo } from "../connect.js";
import { seconds, timed } from "../measuring.js";
import { HOARDER, LONG, QUEUED } from "./scenarios.js";
import type { Scenario } from "./scenarios.js";
import { tiny } from "./tasks.js";

const FILE = `partitions: [{ name: default, queues: [{ name: root, submitacl: "*", queues: [{ name: bulk }, { name: small }] }] }]`;

const BETWEEN_ARRIVALS = 3000;

export const newcomer: Scenario = async (rig, report) => {
  const run = async (...args: string[]): Promise<void> => assert.equal(await rig.heddle(args).ended, 0);
  writeFileSync(join(rig.dir, "queues.yaml"), FILE);
  await run("config", "apply", join(rig.dir, "queues.yaml"));
  await run("drain", hostname());
  const hoarder = rig.heddle(["run", HOARDER, `${QUEUED}`, "bulk"]);
  await until("a million tasks", () => hoarder.stdout.includes("queued"), LONG);
  await run("drain", hostname(), "--undo");
  await until("them to flow", async () => (await status()).tasks.finished > 20_000);

  const times: number[] = [];
  while (times.length < 5) {
    await disconnect();
    await sleep(BETWEEN_ARRIVALS);
    await connectTo(rig.settings, { queue: "small" });
    times.push(await timed(async () => assert.equal(await get(tiny.remote(1)), 1)));
  }
  report("A new job's first result, five times, 3 s apart", times.map(seconds).join(", "), "1 s");
  report("The other tenant's tasks that were still queued", `${(await status()).tasks.ready}`);
};
