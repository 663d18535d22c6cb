// Outputs of tasks with `durable: false`.
import { writeFileSync } from "node:fs";
import { drop, get, keep, ObjectLostError, put, wait } from "heddle";
import { expect, test } from "vitest";
import { unpack } from "../../src/protocol/wire.js";
import { digest } from "../support/files.js";
import { expectEmpty, IMPATIENT } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { cached, MIB, on, storedValues, withNodes } from "./support.js";
import { hash, noise, noiseFile } from "./tasks.js";

const localNoise = on(noise, "a", { durable: false });

test("it stays out of S3 while tasks read it, and goes there for a get or a keep", async () => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [[read, expected], [kept]] = [localNoise.remote(MIB), localNoise.remote(MIB)];
  const file = on(noiseFile, "a", { durable: false }).remote(MIB);
  expect(await get(["a", "b"].map((name) => on(hash, name).remote(read)))).toEqual(await get([expected, expected]));
  await get(on(hash, "b").remote(file));
  expect([await storedValues(cluster), await cluster.check()]).toEqual([[], []]);

  expect(digest(await get(read))).toBe(await get(expected));
  await keep(put({ inside: kept }), "kept");
  expect(await storedValues(cluster)).toHaveLength(2);
  await a.kill();
  expect(await get(kept)).toHaveLength(MIB);
  await drop("kept");
  await expectEmpty(cluster);
});

test("it is lost with its node, for a driver and for a task", async () => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [bytes] = localNoise.remote(MIB);
  await wait([bytes]);
  await a.kill();
  for (const ref of [on(hash, "b").remote(bytes), bytes]) {
    const error = await get(ref).catch((thrown) => thrown);
    expect([error.constructor, error.message]).toEqual([
      ObjectLostError,
      expect.stringContaining(`${bytes.id} is lost: it was made with durable: false`),
    ]);
  }
  await expect(keep(bytes, "late")).rejects.toThrow(ObjectLostError);
  await expectEmpty(cluster);
});

test("a damaged only copy is lost by name, and never read", async () => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [[first], [second]] = [localNoise.remote(MIB), localNoise.remote(MIB)];
  await wait([first, second], { count: 2 });
  for (const { path } of cached(cluster, a)) writeFileSync(path, "damage", { flag: "r+" });
  await expect(get(on(hash, "a").remote(first))).rejects.toThrow("its only copy is damaged");
  await expect(get(on(hash, "b").remote(second))).rejects.toThrow("its only copy is damaged");
});

test.each(["SIGTERM", "heddle drain"])("it is still there after %s", async (how) => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [bytes, expected] = localNoise.remote(8 * MIB);
  await wait([bytes]);
  if (how === "SIGTERM") {
    expect((await a.kill("SIGTERM")).code).toBe(0);
  } else {
    await cluster.heddle(["drain", "a"]).ended;
    await eventually(() => storedValues(cluster)).toHaveLength(1);
    const homeOf = async () =>
      unpack(await cluster.redis.hgetBuffer(`${cluster.name}:{default}:objects`, bytes.id))[2][4];
    await eventually(homeOf).toBeNull();
    await a.kill();
  }
  expect(await get(on(hash, "b").remote(bytes))).toBe(await get(expected));
  await expectEmpty(cluster);
});

test("a reader that cannot reach its node has it stored", async () => {
  const { cluster } = await withNodes({ a: { env: { HEDDLE_CLUSTER_SECRET: "known to no other node" } }, b: {} });
  const [bytes, expected] = localNoise.remote(MIB);
  expect(await get(on(hash, "b").remote(bytes))).toBe(await get(expected));
  expect(await storedValues(cluster)).toHaveLength(1);
});
