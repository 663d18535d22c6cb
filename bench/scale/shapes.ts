// Loads that differ from a flat batch in who sends them, or in what piles up.
import assert from "node:assert/strict";
import { Queue, Worker } from "bullmq";
import { get, release, target } from "heddle";
import type { Stack } from "../../src/cluster/stack.js";
import { formatSize } from "../../src/protocol/units.js";
import { createRedis } from "../../src/store/redis.js";
import { readMemory } from "../../src/store/memory.js";
import { deferred } from "../../src/support/time.js";
import { type Measured, medianMillis, seconds, timed } from "../measuring.js";
import { median } from "../median.js";
import { beside, heddle, heddleRun, runProgram } from "../programs.js";
import { shuffle, times } from "../workloads.js";
import type { Row } from "./index.js";
import { consume, produce } from "./tasks.js";

const millis = (value: number): string => `${value.toFixed(1)} ms`;

export async function drivers({ env }: Stack, count = 60): Promise<Row[]> {
  const firsts: number[] = [];
  while (firsts.length < count) {
    const [first] = await runProgram<Measured>("A driver", heddleRun([beside("scale/short-driver.ts")], env));
    firsts.push(first!.value);
  }
  const [cold, ...warm] = firsts as [number, ...number[]];
  return [
    ["the first job's first result", millis(cold)],
    [`the median of the next ${warm.length}`, millis(median(warm))],
  ];
}

export async function deployments({ env }: Stack, count = 50): Promise<Row[]> {
  for (let index = 0; index < count; index++)
    await runProgram("heddle deploy", heddle(["deploy", beside("producer-tasks.ts"), "--name", `d${index}`], env));
  const connection = createRedis(env.HEDDLE_REDIS_URL as string, "patient");
  const options = { connection, prefix: "heddle" };
  let answer = deferred<unknown>();
  const queue = new Queue("submit", options);
  const worker = new Worker("answers", async ({ data }) => answer.resolve(data.value), options);
  const over = (width: number, calls: number): Promise<number> =>
    medianMillis(calls, async (call) => {
      answer = deferred();
      const message = { deployment: `d${call % width}`, task: "identity", args: [call], replyTo: "answers" };
      await queue.add("m", message, { removeOnComplete: true });
      assert.equal(await answer.promise, call);
    });
  try {
    await over(count, 20 * count);
    const rounds: [number, number][] = [];
    while (rounds.length < 5) rounds.push([await over(1, 4 * count), await over(count, 4 * count)]);
    return [
      ["a message to one deployment", millis(median(rounds.map(([one]) => one)))],
      [`the same, spread over ${count}`, millis(median(rounds.map(([, many]) => many)))],
    ];
  } finally {
    await Promise.all([queue.close(), worker.close()]);
    connection.disconnect();
  }
}

export async function shuffles({ env }: Stack, width = 100): Promise<Row[]> {
  const redis = createRedis(env.HEDDLE_REDIS_URL as string, "patient");
  const rows: Row[] = [];
  await shuffle(20);
  for (const [size, bytes] of [
    [width, 2000],
    [width, 20_000],
    [width, 200_000],
    [3 * width, 20_000],
  ] as const) {
    const before = (await readMemory(redis)).used;
    let peak = before;
    const watch = setInterval(async () => (peak = Math.max(peak, (await readMemory(redis)).used)), 100);
    const took = await timed(() => shuffle(size, bytes)).finally(() => clearInterval(watch));
    rows.push([
      `${size} by ${size} pieces of ${bytes / 1000} KB`,
      `${seconds(took)}, ${formatSize(peak - before)} of Redis`,
    ]);
  }
  redis.disconnect();
  return rows;
}

/** One reader runs at a time, so the other CPU is free to run ahead. */
export async function unread(_: Stack, count = 100): Promise<Row[]> {
  const reader = consume.options({ target: "disk" });
  await target("disk", { limits: { concurrency: 1 } });
  const refs = times(count, () => {
    using block = produce.remote();
    return reader.remote(block);
  });
  const spans = await get(refs);
  release(refs);
  const unreadAt = (at: number): number => spans.filter(({ made, read }) => made <= at && at < read).length;
  return [
    [
      `the most of ${count} results of 1 MiB that wait at once`,
      `${Math.max(...spans.map(({ made }) => unreadAt(made)))}`,
    ],
  ];
}
