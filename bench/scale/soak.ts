// A long run of mixed work, which must leave nothing behind. Refs are left to the garbage collector, as users leave them.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { get, program, put, TaskError } from "heddle";
import { Redis } from "ioredis";
import type { Stack } from "../../src/cluster/stack.js";
import { MIB } from "../../src/protocol/units.js";
import { serverInfo } from "../../src/store/redis.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { readSettings } from "../../src/config/settings.js";
import { beside, heddleRun, runProgram } from "../programs.js";
import { usageOf } from "../usage.js";
import { identity, times } from "../workloads.js";
import type { Row } from "./index.js";
import { block, refuse, sizeOf, Tally, upTo } from "./tasks.js";

const MINUTES = 20;
const PARTS = 5;
const ROUND_MILLIS = 1000;
const ROUNDS_PER_JOB = 30;

async function mixedRound(round: number): Promise<void> {
  assert.equal((await get(times(500, (index) => identity.remote(index)))).at(-1), 499);
  assert.equal(await get(times(50, Number).reduce((last) => identity.remote(last), put(7))), 7);
  assert.deepEqual(await get([sizeOf.remote(block.remote(MIB)), sizeOf.remote(put(new Uint8Array(MIB)))]), [MIB, MIB]);
  await assert.rejects(get(refuse.remote(`round ${round}`)), TaskError);
  let sum = 0;
  for await (const ref of upTo.remote(20)) sum += await get(ref);
  assert.equal(sum, 190);
  assert.equal(await get(await identity.submit([round], { key: `${round}`, ttl: "5s" })), round);
  if (round % 5 > 0) return;
  using tally = Tally.create();
  assert.equal((await get(times(100, () => tally.add.remote(1)))).at(-1), 100);
  assert.equal(String(await get(program({ argv: ["echo", "hi"] }).stdout)), "hi\n");
}

export async function soak({ env, pids }: Stack): Promise<Row[]> {
  const redis = new Redis(env.HEDDLE_REDIS_URL!);
  const blobs = await S3Blobs.open(readSettings(env).s3);
  const resident = (pid: number) => () => usageOf(pid).rssKiB / 1024;
  const gauges: Record<string, () => number | Promise<number>> = {
    "driver, MiB": resident(process.pid),
    "replica, MiB": resident(pids.schedulers[0]!),
    "node, MiB": resident(pids.nodes[0]!),
    "Redis, MiB": async () => Number((await serverInfo(redis, "memory")).get("used_memory")) / MIB,
    "Redis, keys": () => redis.dbsize(),
    "bucket, blobs": async () => {
      let count = 0;
      for await (const page of blobs.list("")) count += page.length;
      return count;
    },
  };
  const peaks = new Map(Object.keys(gauges).map((name) => [name, times(PARTS, () => 0)]));
  const start = performance.now();
  const partNow = () => Math.floor((PARTS * (performance.now() - start)) / (MINUTES * 60_000));
  let round = 0;
  try {
    for (let part = 0; part < PARTS; part = partNow()) {
      await Promise.all([mixedRound(round++), sleep(ROUND_MILLIS)]);
      if (round % ROUNDS_PER_JOB === 0)
        await runProgram("A driver", heddleRun([beside("scale/partition-driver.ts"), "default", "1000"], env));
      for (const [name, each] of peaks) each[part] = Math.max(each[part]!, await gauges[name]!());
    }
  } finally {
    redis.disconnect();
    blobs.close();
  }
  return [
    [`rounds in ${MINUTES} minutes`, `${round}`],
    ...[...peaks].map(([name, each]): Row => [`peak in each fifth: ${name}`, each.map(Math.round).join(", ")]),
  ];
}
