// Outputs of tasks with `durable: false`.
import { readFileSync, writeFileSync } from "node:fs";
import { drop, get, keep, ObjectLostError, put, release, save, wait } from "heddle";
import { expect, test } from "vitest";
import { unpack } from "../../src/protocol/wire/wire.js";
import { digest, scratchFile } from "../support/files.js";
import { expectEmpty, IMPATIENT } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { cached, MIB, on, storedValues, withNodes } from "./support.js";
import { grow, hash, hashLater, noise, noiseFile } from "./tasks.js";
import { gather, split } from "../conformance/fixtures/shapes.js";
import { range } from "../support/range.js";

const localNoise = on(noise, "a", { durable: false });

test("it stays out of S3 while tasks read it, goes there for a get or a keep, and is lost with its node if it has been read and comes out otherwise", async () => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [[read, expected], [kept]] = [localNoise.remote(MIB), localNoise.remote(MIB)];
  const file = on(noiseFile, "a", { durable: false }).remote(MIB);
  expect(await get(["a", "b"].map((name) => on(hash, name).remote(read)))).toEqual(await get([expected, expected]));
  await get(on(hash, "b").remote(file));
  expect([await storedValues(cluster), await cluster.check()]).toEqual([[], []]);

  expect(digest(await get(read))).toBe(await get(expected));
  await keep(put({ inside: kept }), "kept");
  expect(await storedValues(cluster)).toHaveLength(2);
  const [lost] = localNoise.remote(MIB);
  await wait([lost]);

  await a.kill();
  await cluster.addNode({ name: "a", flags: ["--label", "name=a"] });
  expect(await get(kept)).toHaveLength(MIB);
  for (const ref of [on(hash, "b").remote(lost), lost]) {
    const error = await get(ref).catch((thrown) => thrown);
    expect([error.constructor, error.message]).toEqual([
      ObjectLostError,
      expect.stringContaining(`${lost.id} is lost: it was made with durable: false`),
    ]);
  }
  await expect(keep(lost, "late")).rejects.toThrow(ObjectLostError);
  await drop("kept");
  await expectEmpty(cluster);
});

test("a damaged only copy is never read", async () => {
  const { cluster, a } = await withNodes({ a: {}, b: {} }, IMPATIENT);
  const [[first], [second]] = [localNoise.remote(MIB), localNoise.remote(MIB)];
  await wait([first, second], { count: 2 });
  for (const { path } of cached(cluster, a)) writeFileSync(path, "damage", { flag: "r+" });
  await expect(get(on(hash, "a").remote(first))).rejects.toThrow("its only copy is damaged");
  await expect(get(on(hash, "b").remote(second))).rejects.toThrow("its only copy is damaged");
});

test("what dies with its node is made again through every step, for a task, a get in a task, the driver and save", async () => {
  const { cluster, a } = await withNodes({ a: {} }, IMPATIENT);
  const step = grow.options({ durable: false, retries: 0 });
  const chains = range(4).map((seed) =>
    range(3).reduce(
      (input) => {
        const output = step.remote(input);
        release(input);
        return output;
      },
      put(Buffer.alloc(MIB, seed)),
    ),
  );
  await wait(chains, { count: 4 });
  await a.kill();
  await cluster.addNode();
  const wanted = (seed) => digest(Buffer.alloc(MIB + 3, seed));
  const { path } = scratchFile();
  const [byTask, [, , inTask], here] = await Promise.all([
    get(hash.options({ retries: 0 }).remote(chains[0])),
    get(hashLater.remote("", [chains[1]])),
    get(chains[2]),
    save(chains[3], path),
  ]);
  expect([byTask, inTask, digest(here), digest(readFileSync(path))]).toEqual(range(4).map(wanted));
  await expectEmpty(cluster);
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

test("many results of one call reach another node in packs, and stay out of Redis", async () => {
  const { cluster } = await withNodes({ a: {}, b: {} });
  const [durable, local] = [true, false].map((each) => on(split, "a", { durable: each }).remote(3, 40, 60_000));
  expect(await get(on(gather, "b").remote(durable[39], local[39]))).toEqual(range(2).map(() => [3, 39, 42]));
  const rows = await cluster.redis.call("MEMORY", "USAGE", `${cluster.name}:{default}:objects`, "SAMPLES", 0);
  expect([(await storedValues(cluster)).length, rows < 60_000, await cluster.check()]).toEqual([3, true, []]);
  await expectEmpty(cluster);
});
