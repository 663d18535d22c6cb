// Each connection that a cluster, a driver or a command opens, on services that speak only TLS.
import { readFileSync } from "node:fs";
import { file, get, put, save, subscribe } from "heddle";
import { runScheduler } from "heddle/scheduler";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { call, serve } from "../http/support.js";
import { add, bytes, length } from "../producers/fixtures/tasks.js";
import { AmqpProducer, BullProducer, deploy } from "../producers/support.js";
import { block } from "../support/block.js";
import { json, succeed } from "../support/commands.js";
import { drive, IMPATIENT, PATIENCE, sharedCluster, startCluster } from "../support/scene.js";

const LARGE = 300_000;
const message = { deployment: "demo", task: "bytes", args: [LARGE] };
const answer = { ok: true, size: LARGE, url: expect.stringMatching(/^https:/) };

const cluster = sharedCluster({ schedulers: 0, nodes: [], amqp: true, env: IMPATIENT });
let url;
beforeAll(async () => {
  url = await serve(cluster);
  await Promise.all([cluster.addNode(), deploy(cluster, "demo")]);
});

test.each(["bullmq", "amqp", "direct"])("a driver calls through %s, with values in S3", async (transport) => {
  await drive(cluster, { transport });
  expect(await get(length.remote(put(Buffer.alloc(LARGE))))).toBe(LARGE);
  expect(await get(bytes.remote(LARGE))).toHaveLength(LARGE);
});

test("a driver submits, reads events, and has a node write and read an s3:// file", async () => {
  await drive(cluster);
  expect(await get(await add.submit([1, 2]))).toBe(3);
  expect((await subscribe("nodes", { after: 0 }).next()).value).toMatchObject({ name: "node-1" });
  const address = `s3://${cluster.settings.s3.bucket}/of-${cluster.name}`;
  await save(put("text"), address);
  expect(readFileSync((await get(file(address))).path, "utf8")).toBe("text");
});

test("a driver's heartbeat thread has the certificates that were given to connect", async () => {
  await drive(cluster);
  const kept = put(1);
  await get(kept);
  block(3.5 * PATIENCE);
  expect(await get(add.remote(kept, 1))).toBe(2);
});

test.each([
  ["RabbitMQ", AmqpProducer],
  ["BullMQ", BullProducer],
])("a message through %s is answered", async (_, Producer) => {
  const producer = new Producer(cluster);
  onTestFinished(() => producer.close());
  expect(await producer.ask(message)).toMatchObject(answer);
});

test("the HTTP server and the commands reach the services", async () => {
  expect((await call(url, "POST /api/submit?wait=30s", { body: message })).json).toMatchObject(answer);
  expect(await json(cluster, "submit", "demo", "bytes", `${LARGE}`, "--wait")).toMatchObject(answer);
  expect(await succeed(cluster, "check")).toContain("hold");
});

test("runScheduler takes the certificates as options", async () => {
  const { options } = await startCluster({ schedulers: 0, nodes: [], amqp: true });
  expect(await runScheduler(options)).toEqual({ idle: true });
});
