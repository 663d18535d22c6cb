import { writeFileSync } from "node:fs";
import { cancel, CancelledError, get, send } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf } from "../support/modes.js";
import { drive, expectEmpty, IMPATIENT, startCluster } from "../support/scene.js";
import { counting, order, racing, sleeper } from "../workflows/flows.js";
import { suspended } from "../workflows/suspended.js";

test("runs go on through the deaths of the scheduler and their node, and undoing does too", async () => {
  const cluster = await startCluster({ schedulers: 2, env: IMPATIENT });
  await drive(cluster);
  const [counted, ordered, raced] = [scratchFile(), scratchFile(), scratchFile()];
  writeFileSync(`${ordered.path}.slow`, "");
  const [undoing, race, nap] = [order.remote(ordered.path, "3d"), racing.remote(raced.path), sleeper.remote("5s")];
  await Promise.all([suspended(undoing, ordered, 2), suspended(race, raced, 3)]);
  cancel(undoing);
  await ordered.written(3);

  const count = counting.remote(counted.path, 2000);
  await counted.written(50);
  await Promise.all([cluster.killLeader(), cluster.nodes[0].kill()]);
  await cluster.addNode();
  await ordered.written(4);
  writeFileSync(`${ordered.path}.open`, "");
  await send(race, "go");

  expect(await failureOf(undoing)).toBeInstanceOf(CancelledError);
  expect(ordered.lines()).toEqual(["charge", "label", "refunding", "refunding", "refunded", "apologize"]);
  expect(await get(race)).toMatchObject({ winner: "quick", ends: ["quick", "slow"] });
  expect(await get(nap)).toBeGreaterThanOrEqual(5000);
  expect(await get(count)).toBe(1_999_000);
  // Only the step that was under way.
  expect(counted.lines().length).toBeLessThanOrEqual(2001);
  await expectEmpty(cluster);
});
