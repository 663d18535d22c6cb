import { cancel, CancelledError, get, inspect, put, release } from "heddle";
import { expect, test } from "vitest";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, nodeIds, ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { describeBytes, echo, gated } from "./support/tasks.js";

async function releaseBlob(cluster, ref) {
  const { length } = await cluster.blobs();
  release(ref);
  await eventually(() => cluster.blobs()).toHaveLength(length - 1);
}

test("a driver without credit holds new work back, and can still cancel and release", async () => {
  const cluster = await startCluster({ env: { HEDDLE_JOB_CREDIT: "100Ki", HEDDLE_CANCEL_GRACE: "100ms" } });
  await drive(cluster);
  const gate = journal(cluster);
  const large = put(new Uint8Array(300_000));
  const blocker = gated.remote(gate.path, 0);
  await Promise.all([get(large), gate.started()]);
  const calls = range(100).map((fill) => describeBytes.remote(new Uint8Array(90_000).fill(fill)));
  const dependent = echo.remote(blocker);
  await inspect(blocker);
  expect((await cluster.status()).jobs[0].tasks).toBeLessThan(30);

  await releaseBlob(cluster, large);
  cancel(calls.at(-1));
  cancel(blocker);
  for (const ref of [blocker, dependent]) await expect(get(ref)).rejects.toThrow(CancelledError);
  await expect(get(calls.pop())).rejects.toThrow(CancelledError);
  expect(await get(calls)).toEqual(range(99).map((fill) => [90_000, fill]));
  await expectEmpty(cluster);
});

// The same at 256mb with 20,000 calls is "memory" of npm run bench:recovery.
test(
  "calls and results of many times Redis's maxmemory finish or are refused by name, and another job goes on",
  { timeout: 240_000 },
  async () => {
    const redis = await ownService("redis", { maxmemory: "48mb", appendonly: "no" });
    const cluster = await startCluster({ nodes: [{ cpus: 2 }], env: { ...redis.env, HEDDLE_THROWAWAY_REDIS: "1" } });
    await drive(cluster);
    const nodes = await nodeIds(cluster);
    const flood = cluster.heddle(["run", "bench/recovery/flood.ts", "1000"]);
    for (let trip = 0; !flood.hasEnded; trip++) expect(await get(echo.remote(trip))).toBe(trip);

    expect(await flood.ended).toMatchObject({ code: 0 });
    const { finished, refused } = JSON.parse(flood.stdout);
    expect(finished + refused).toBe(1000);
    expect(finished).toBeGreaterThan(0);
    expect(await nodeIds(cluster)).toEqual(nodes);
    await expectEmpty(cluster);
  },
);

test("when Redis is full of something else, new work is refused by name, releases pass, and all recovers", async () => {
  const redis = await ownService("redis", { maxmemory: "64mb", appendonly: "no" });
  const cluster = await startCluster({ env: { ...redis.env, HEDDLE_THROWAWAY_REDIS: "1" } });
  await drive(cluster);
  const [nodes, gate] = [await nodeIds(cluster), journal(cluster)];
  const [large, running] = [put(new Uint8Array(300_000)), gated.remote(gate.path, "reported")];
  await Promise.all([get(large), gate.started()]);
  await cluster.redis.setrange("ballast", 70 * 2 ** 20, "x");
  await until(() =>
    get(put(1)).then(
      () => false,
      (error) => /near its memory limit/.test(error.message),
    ),
  );

  await expect(get(echo.remote(1))).rejects.toThrow(/Redis is near its memory limit/);
  await releaseBlob(cluster, large);
  gate.open();
  expect(await get(running)).toMatchObject({ value: "reported" });
  await cluster.redis.del("ballast");
  expect(await until(() => get(echo.remote("again")))).toBe("again");
  expect(await nodeIds(cluster)).toEqual(nodes);
});
