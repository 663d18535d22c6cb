// Loads on one node of two CPUs.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { get, inspect, put, release, status, type Ref } from "heddle";
import { Redis } from "ioredis";
import { claimFolder } from "../../src/cluster/services/folder.js";
import type { Stack } from "../../src/cluster/stack.js";
import { seconds, timed } from "../measuring.js";
import { identity, times } from "../workloads.js";
import type { Row } from "./index.js";
import { count, gated, spin, spread } from "./tasks.js";

export async function wide(): Promise<Row[]> {
  await get(times(100, (index) => identity.remote(index)));
  const args = await timed(async () => assert.equal(await get(count.remote(...times(10_000, put))), 10_000));
  const returns = await timed(async () => {
    const refs = spread.options({ returns: 3000 as number }).remote(3000) as Ref<number>[];
    assert.deepEqual(
      await get(refs),
      times(3000, (index) => index),
    );
  });
  return [
    ["10,000 objects put and passed to one task", seconds(args)],
    ["3,000 returns made and read", seconds(returns)],
  ];
}

export async function efficiency(): Promise<Row[]> {
  const rows: Row[] = [];
  await get(times(10_000, () => spin.remote(0)));
  for (const millis of [1, 20]) {
    const tasks = 20_000 / millis;
    const took = await timed(() => get(times(tasks, () => spin.remote(millis))));
    rows.push([
      `${tasks.toLocaleString("en-US")} tasks of ${millis} ms: their time, of the two CPUs'`,
      `${((100 * tasks * millis) / (2 * took)).toFixed(0)}%`,
    ]);
  }
  return rows;
}

/** The slow one has the name of the tiny ones, so that nothing tells it apart beforehand. */
export async function straggler(): Promise<Row[]> {
  const run = async (slow: number): Promise<number> => {
    const start = Date.now();
    const refs = times(10_001, (index) => spin.remote(index === 5000 ? slow : 0));
    const [long] = refs.splice(5000, 1);
    await get(refs);
    const took = Date.now() - start;
    await get(long!);
    return took;
  };
  await run(0);
  return [
    ["10,000 tiny tasks", seconds(await run(0))],
    ["the same around one of 10 s", seconds(await run(10_000))],
  ];
}

/** Both CPUs are taken until all are queued. Nobody reads their results, so each is freed as it ends. */
export async function growth({ env }: Stack): Promise<Row[]> {
  const redis = new Redis(env.HEDDLE_REDIS_URL!);
  const folder = claimFolder(undefined, "bench");
  const redisBytes = async () => Number(/used_memory:(\d+)/.exec(await redis.info("memory"))![1]);
  const rows: Row[] = [];
  for (const tasks of [20_000, 100_000, 1_000_000]) {
    const gate = join(folder.path, `${tasks}`);
    const blockers = times(2, () => gated.remote(gate));
    await inspect(blockers[1]!);
    const [bytes, { tasks: before }] = [await redisBytes(), await status()];
    const queueing = await timed(async () => {
      for (let index = 1; index <= tasks; index++) {
        const ref = identity.remote(index);
        if (index % 10_000 === 0) await inspect(ref);
        release(ref);
      }
      await status();
    });
    const each = ((await redisBytes()) - bytes) / tasks;
    const running = await timed(async () => {
      writeFileSync(gate, "");
      while ((await status()).tasks.finished < before.finished + tasks + 2) await sleep(200);
    });
    const micros = (millis: number) => ((1000 * millis) / tasks).toFixed(0);
    rows.push([
      `${tasks.toLocaleString("en-US")} queued, for each`,
      `${micros(queueing)} µs to queue, ${micros(running)} µs to run, ${each.toFixed(0)} bytes of Redis`,
    ]);
  }
  redis.disconnect();
  await folder.release();
  // The first only warms up.
  return rows.slice(1);
}
