import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { all, connect, get, put, release, status, wait } from "heddle";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { digest } from "../support/files.js";
import { range } from "../support/range.js";
import { expectEmpty, sharedCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { cached, MIB, withNodes } from "./support.js";
import { gated, hash, hashAll, hashLater, noise } from "./tasks.js";

const CAPACITY = 8 * MIB;

describe("a small cache", () => {
  const cluster = sharedCluster({ nodes: [{ cpus: 2 }], env: { HEDDLE_CACHE_SIZE: `${CAPACITY}` } });
  beforeEach(() => connect(cluster.options));
  afterEach(() => expectEmpty(cluster));

  test.each([true, false])("ten times its size flows through within its bound, with durable: %s", async (durable) => {
    const [a] = cluster.nodes;
    const before = (await status()).transfers.count;
    let peak = 0;
    // A file that is renamed between two looks would count twice, so a peak must be seen twice.
    const used = () => cached(cluster, a).reduce((sum, { size }) => sum + size, 0);
    const watcher = setInterval(() => (peak = Math.max(peak, Math.min(used(), used()))), 2);
    try {
      const made = range(80).map(() => noise.options({ durable }).remote(MIB));
      const expected = await get(made.map(([, hashed]) => hashed));
      expect(await get(made.map(([bytes]) => hash.remote(bytes)))).toEqual(expected);
      release(made.flat());
    } finally {
      clearInterval(watcher);
    }
    expect((await status()).transfers.count).toBeGreaterThan(before + 50);
    expect(peak).toBeGreaterThan(CAPACITY / 2);
    expect(peak).toBeLessThanOrEqual(CAPACITY);
    await eventually(() => cached(cluster, a)).toEqual([]);
  });

  test("tasks whose inputs fill it, or more, still end, also when they wait for others", async () => {
    const values = range(4).map(() => randomBytes(5 * MIB));
    const [refs, hashes] = [values.map(put), values.map(digest)];
    const nested = [0, 1, 2].map((index) => hashLater.remote(refs[index], [refs[index + 1]]));
    expect(await get(hashAll.remote(all(refs)))).toEqual(hashes);
    expect(await get(nested)).toEqual([0, 1, 2].map((index) => [hashes[index], hashes[index + 1], hashes[index + 1]]));
    const [oversized, hashed] = noise.remote(CAPACITY + MIB);
    expect(await get(hash.remote(oversized))).toBe(await get(hashed));
  });
});

test("the next task's input is fetched while another computes, and kept for the one after", async () => {
  const { cluster } = await withNodes({ a: {} });
  const [first, second] = [0, 1].map(() => put(randomBytes(MIB)));
  const gate = join(cluster.dir, "gate");
  await wait([first, second], { count: 2 });
  const refs = [gated.remote(first, gate), hash.remote(second)];
  await eventually(async () => (await status()).transfers.count).toBe(2);
  expect((await status()).tasks).toMatchObject({ running: 1, ready: 1 });
  writeFileSync(gate, "");
  await get(refs);
  await get(hash.remote(second));
  expect((await status()).transfers.count).toBe(2);
});
