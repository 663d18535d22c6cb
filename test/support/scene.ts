// Sets a test's scene, and takes it down when the test ends.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, disconnect } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startLocalService } from "../../src/cluster/services/local.js";
import { TestCluster } from "./cluster.js";
import { linesOf } from "./files.js";
import { TcpProxy } from "./proxy.js";
import { eventually, until } from "./waiting.js";

/** How long a node may be silent under `IMPATIENT`: short, but more than a busy machine makes one wait. A driver has thrice that. */
export const PATIENCE = 3000;
export const IMPATIENT = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "15" };

export async function startCluster(options = {}) {
  const cluster = await TestCluster.start(options);
  onTestFinished(async ({ task }) => {
    if (task.result.state === "fail")
      for (const { stderr } of [...cluster.schedulers, ...cluster.nodes]) console.error(stderr.slice(-3000));
    await cluster.stop();
  });
  return cluster;
}

/** One cluster for all the tests of a file or a `describe`. They must leave its processes running. */
export function sharedCluster({ env = {}, amqp = false, ...processes } = {}) {
  const cluster = new TestCluster(env, amqp);
  beforeAll(() => cluster.start(processes).then(() => {}));
  afterAll(() => cluster.stop());
  return cluster;
}

/** Makes the test's own process a driver. */
export async function drive(cluster, options = {}) {
  onTestFinished(() => disconnect());
  await connect({ ...cluster.options, ...options });
}

/** A Redis or an S3 that the test may break. */
export async function ownService(name, redisConfig = {}) {
  // With everysec, a Redis whose disk is busy answers before it writes, and kill -9 is then a rollback.
  const service = await startLocalService(name, { redisConfig: { appendfsync: "always", ...redisConfig } });
  onTestFinished(() => service.stop());
  return service;
}

export async function proxyTo(url) {
  const proxy = await TcpProxy.open(url);
  onTestFinished(() => proxy.close());
  return proxy;
}

/** A file in which tasks note their runs. It is also the gate that `gated` waits at. */
export function journal(cluster) {
  const path = join(cluster.dir, randomUUID());
  const runs = () => linesOf(path).map((line) => JSON.parse(line));
  return {
    path,
    runs,
    /** Waits for the run with this number, counted from 1. */
    started: (number = 1) => until(() => runs()[number - 1]),
    open: () => writeFileSync(`${path}.open`, ""),
  };
}

/** A node that comes back after being given up has another id. */
export async function nodeIds(cluster) {
  return (await cluster.status()).nodes.map(({ id }) => id).sort();
}

/** Ends the test's job, if it has one, and expects that nothing of any job is left. */
export async function expectEmpty(cluster) {
  await disconnect();
  await eventually(() => cluster.status()).toMatchObject({ jobs: [], objects: { count: 0 } });
  await eventually(() => cluster.blobs()).toEqual([]);
  expect(await cluster.check()).toEqual([]);
}
