import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ConnectionError, get, put } from "heddle";
import { expect, test } from "vitest";
import { range } from "../support/range.js";
import {
  drive,
  expectEmpty,
  IMPATIENT,
  journal,
  nodeIds,
  ownService,
  PATIENCE,
  proxyTo,
  startCluster,
} from "../support/scene.js";
import { outlast, until } from "../support/waiting.js";
import { describeBytes, echo, gated, make, noted } from "./support/tasks.js";

test("Redis killed and restarted mid-run: every result arrives once, and no node is given up", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ schedulers: 2, nodes: [{}, {}], env: { ...IMPATIENT, ...redis.env } });
  await drive(cluster);
  const [nodes, runs] = [await nodeIds(cluster), journal(cluster)];
  const refs = range(5000).map((number) => noted.remote(runs.path, number));
  await get(refs[100]);
  await redis.kill("SIGKILL");
  refs.push(...range(100).map((number) => noted.remote(runs.path, 5000 + number)));
  await outlast(1.5 * PATIENCE);
  await redis.restart();

  expect(await get(refs)).toEqual(range(5100));
  expect(runs.runs()).toHaveLength(5100);
  expect(await nodeIds(cluster)).toEqual(nodes);
  await expectEmpty(cluster);
});

test("Redis frozen for longer than a sender may be silent: nobody is given up", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ env: { ...IMPATIENT, ...redis.env } });
  await drive(cluster);
  const nodes = await nodeIds(cluster);
  const kept = put("kept");
  await get(kept);
  await redis.kill("SIGSTOP");
  const result = echo.remote(kept);
  await outlast(1.5 * PATIENCE);
  await redis.kill("SIGCONT");

  expect(await get(result)).toBe("kept");
  expect(await nodeIds(cluster)).toEqual(nodes);
});

test("while S3 is away small tasks go on, and large values wait without using up a retry", async () => {
  const s3 = await ownService("s3");
  const cluster = await startCluster({ env: { ...IMPATIENT, ...s3.env } });
  await drive(cluster);
  const nodes = await nodeIds(cluster);
  const stored = put(new Uint8Array(300_000).fill(1));
  await get([stored, echo.remote("the code is here")]);
  await s3.kill("SIGKILL");
  const [once, read] = [make.options({ retries: 0 }), describeBytes.options({ retries: 0, cpu: 0 })];
  const inputs = [stored, once.remote(300_000, 2), put(new Uint8Array(300_000).fill(3))];
  const results = get(inputs.map((input) => read.remote(input)));
  const direct = get(stored);
  await cluster.nodes[0].printed(/Cannot reach bucket/);
  expect(await get(echo.remote("small"))).toBe("small");
  await outlast(1.5 * PATIENCE);
  await s3.restart();

  expect(await results).toEqual([1, 2, 3].map((fill) => [300_000, fill]));
  expect(await direct).toHaveLength(300_000);
  expect(await nodeIds(cluster)).toEqual(nodes);
  await expectEmpty(cluster);
});

test("Redis restored from an older copy: each get gives its own value or the rollback error", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ env: { ...IMPATIENT, ...redis.env } });
  await drive(cluster);
  const [data, copy] = [join(redis.dir, "data"), join(cluster.dir, "copy")];
  const early = range(20).map((number) => echo.remote(number));
  await get(early);
  await redis.kill("SIGSTOP");
  cpSync(data, copy, { recursive: true });
  await redis.kill("SIGCONT");
  const late = range(20).map((number) => echo.remote(20 + number));
  await get(late);
  const gate = journal(cluster);
  const waiting = get(gated.remote(gate.path, 0)).catch((error) => error);
  await gate.started();
  await redis.kill("SIGKILL");
  rmSync(data, { recursive: true });
  cpSync(copy, data, { recursive: true });
  await redis.restart();

  const isRollback = (error) => error instanceof ConnectionError && /store was rolled back/.test(error.message);
  const outcomes = await Promise.all([...early, ...late].map((ref) => get(ref).catch((error) => error)));
  expect(outcomes.filter((outcome, number) => outcome !== number && !isRollback(outcome))).toEqual([]);
  expect(await waiting).toSatisfy(isRollback);
  await expectEmpty(cluster);
  await drive(cluster);
  expect(await get(echo.remote("afresh"))).toBe("afresh");
});

test("connections that are cut again and again lose nothing and repeat nothing", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const proxy = await proxyTo(cluster.settings.redisUrl);
  const env = { HEDDLE_REDIS_URL: proxy.url, HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "100" };
  await Promise.all([cluster.addScheduler({ env }), cluster.addNode({ env })]);
  await drive(cluster, { redisUrl: proxy.url });
  const runs = journal(cluster);
  for (const round of range(5)) {
    const refs = range(1000).map((number) => noted.remote(runs.path, number));
    await until(() => runs.runs().length > round * 1000);
    proxy.cut()();
    expect(await get(refs)).toEqual(range(1000));
  }
  expect(runs.runs()).toHaveLength(5000);
  await expectEmpty(cluster);
});
