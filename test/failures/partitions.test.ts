import { get } from "heddle";
import { expect, test } from "vitest";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { noted } from "./support/tasks.js";

/** How many partitions each replica holds, or undefined while one has no holder. */
async function shares(cluster) {
  const holders = (await cluster.status()).partitions.map(({ holder }) => holder);
  if (holders.includes(null)) return undefined;
  return [...new Set(holders)].map((holder) => holders.filter((each) => each === holder).length).sort();
}

test("partitions are shared out, rebalanced and taken back while work goes on", async () => {
  const cluster = await startCluster({ nodes: [{ flags: ["--partition", "a"] }] });
  await cluster.redis.sadd(`${cluster.name}:partitions`, "b", "c", "d");
  await drive(cluster, { partition: "a" });
  const runs = journal(cluster);
  let done = 0;
  let isOver = false;
  const working = (async () => {
    for (; !isOver; done += 20)
      expect(await get(range(20).map((at) => noted.remote(runs.path, at)))).toEqual(range(20));
  })();

  await eventually(() => shares(cluster)).toEqual([5]);
  await cluster.addScheduler();
  await eventually(() => shares(cluster)).toEqual([2, 3]);
  await cluster.addScheduler();
  await eventually(() => shares(cluster)).toEqual([1, 2, 2]);
  await (await cluster.holder("a")).kill();
  await eventually(() => shares(cluster)).toEqual([2, 3]);
  await (await cluster.holder("a")).kill("SIGTERM");
  await eventually(() => shares(cluster)).toEqual([5]);
  isOver = true;
  await working;
  expect(runs.runs()).toHaveLength(done);
  await expectEmpty(cluster);
});
