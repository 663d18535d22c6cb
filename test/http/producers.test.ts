import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { status } from "heddle";
import { afterAll, beforeAll, expect, test } from "vitest";
import { AmqpPublisher } from "../../src/broker/amqp-publisher.js";
import { SIGNATURE_HEADER, signBatch } from "../../src/broker/signature.js";
import { PROTOCOL_VERSION } from "../../src/protocol/messages.js";
import { pack } from "../../src/protocol/wire/wire.js";
import { newAddress } from "../../src/link/link.js";
import { AmqpProducer, BullProducer, deploy, rows } from "../producers/support.js";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { drive } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { call, listen, serve, TENANTS } from "./support.js";

const TASKS = `${ROOT}test/http/tasks.ts`;
const env = { HEDDLE_DEPLOYMENT_CREDIT: "3", HEDDLE_MAX_MESSAGE_SIZE: "2Mi" };
const cluster = new TestCluster(env, true);
const userId = new URL(cluster.settings.amqpUrl).username;
let url, amqp, bullmq;

const submit = (message, query = "?wait=30s") =>
  call(url, `POST /api/submit${query}`, { body: { deployment: "blue", ...message } });
const letters = async (query = "") => (await call(url, `GET /api/dead-letters${query}`)).json;
const letterOf = (key) => until(async () => (await letters()).rows.find((row) => row.key === key));
const answersTo = (key) => amqp.answers.filter((answer) => answer.key === key);
const tenants = (red) => cluster.write("queues.yaml", TENANTS.replace("heddle", userId).replace("alice", red));

async function send(key, deployment, options) {
  await amqp.send({ deployment, key, task: "add", args: [1, 2] }, options);
  return until(() => answersTo(key)[0]);
}

beforeAll(async () => {
  url = await serve(cluster);
  await Promise.all([succeed(cluster, "config", "apply", tenants("alice")), cluster.addNode({ cpus: 2 })]);
  await Promise.all([
    deploy(cluster, "blue", TASKS, "--queue", "blue", "--user", "bob"),
    deploy(cluster, "red", TASKS, "--queue", "red", "--user", "alice"),
  ]);
  [amqp, bullmq] = [new AmqpProducer(cluster), new BullProducer(cluster)];
});
afterAll(async () => {
  await Promise.all([amqp.close(), bullmq.close()]);
  await cluster.stop();
});

test("no number changes on its way in or out", async () => {
  expect((await submit({ task: "add", args: [{ $float: "Infinity" }, 1] })).json.value).toEqual({ $float: "Infinity" });
  const body = '{"deployment": "blue", "task": "add", "args": [9007199254740993, 0]}';
  const refused = await call(url, "POST /api/submit", { body });
  expect([refused.status, refused.json.error.message]).toEqual([400, expect.stringMatching(/^args\[0\]: .*\$bigint/)]);
});

test("a message gives its key, then its state, then its answer, which a broker's copy gets too", async () => {
  const gate = join(cluster.dir, "first");
  const message = { key: "orders/17 é", task: "gated", args: [gate, { $bigint: "7" }] };
  const path = `GET /api/results/blue/${encodeURIComponent(message.key)}`;
  expect(await submit(message, "")).toMatchObject({ status: 202, json: { key: message.key } });
  await until(async () => (await call(url, path)).json.state === "running");
  expect(await call(url, `${path}?wait=50`)).toMatchObject({ status: 202, json: { state: "running", attempt: 1 } });
  const waiting = call(url, `${path}?wait=30s`);
  writeFileSync(gate, "");
  const answer = { key: message.key, ok: true, value: { $bigint: "7" } };
  expect(await waiting).toMatchObject({ status: 200, json: answer });
  expect(await bullmq.ask({ deployment: "blue", ...message })).toEqual(answer);
  expect((await submit({ task: "add", args: [1, 2], ttl: 0 })).json).toEqual({
    key: expect.any(String),
    ok: true,
    value: 3,
  });
  const failed = await submit({ task: "failsUntil", args: [`${gate}.never`] });
  expect(failed).toMatchObject({ status: 200, json: { ok: false, error: { code: "TASK_FAILED" } } });
  expect((await call(url, "GET /api/results/blue/absent")).status).toBe(404);
});

test("large arguments go through S3, and a large value comes as a signed url", async () => {
  expect((await submit({ task: "length", args: ["x".repeat(1_500_000)] })).json.value).toBe(1_500_000);
  const { json } = await submit({ task: "bytes", args: [300_000] });
  expect(json).toMatchObject({ ok: true, size: 300_000, contentType: "application/octet-stream" });
  expect(Buffer.from(await (await fetch(json.url)).arrayBuffer()).equals(Buffer.alloc(300_000, 7))).toBe(true);
  expect(await submit({ task: "knot" })).toMatchObject({ status: 200, json: { ok: false } });
  expect(await cluster.check()).toEqual([]);
});

test("a bad message is refused with its field, and is no dead letter", async () => {
  await submit({ key: "taken", task: "add", args: [1, 1] });
  const cases = [
    [{ task: "add", options: { cpu: -1 } }, /^options\.cpu: /],
    [{ task: "absent" }, /^task: deployment "blue" has no task "absent"/],
    [{ task: "add", deployment: "absent" }, /^deployment: there is no deployment/],
    [{ task: "add", replyTo: "another-queue" }, /^replyTo: /],
    [{ task: "add", key: "taken", args: [2, 2] }, /^key: "taken" has been used/],
  ];
  for (const [message, pattern] of cases)
    expect(await submit(message)).toMatchObject({ status: 400, message: expect.stringMatching(pattern) });
  expect((await call(url, "POST /api/submit", { body: "{" })).message).toMatch(/not JSON/);
  expect((await submit({ task: "add" }, "?wait=1h")).message).toMatch(/^wait must be at most/);
  const oversized = { body: "{}", headers: { "content-length": 3 << 20 } };
  expect(await call(url, "POST /api/submit", oversized)).toMatchObject({
    status: 413,
    message: expect.stringContaining("HEDDLE_MAX_MESSAGE_SIZE"),
  });
  expect((await letters()).rows).toEqual([]);
});

test("live events are filtered, and go on from Last-Event-ID", async () => {
  const reader = await listen(url, "/api/events/tasks?type=finished");
  await submit({ task: "cyclic" });
  await submit({ task: "failsUntil", args: [join(cluster.dir, "never")] });
  await submit({ task: "now" });
  await until(() => reader.events.at(-1)?.name === "now");
  expect(reader.events.map(({ name }) => name)).toEqual(["cyclic", "now"]);
  const headers = { "last-event-id": reader.events[0].cursor };
  const resumed = await listen(url, "/api/events/tasks?after=0", { headers });
  await until(() => resumed.events.length >= 2);
  expect(resumed.events.map(({ name }) => name)).toEqual(["failsUntil", "now"]);
  await expect(listen(url, "/api/events/tasks?after=999999")).rejects.toThrow(/past the last event/);
});

test("dead letters are listed in pages, and discarded", async () => {
  await amqp.send(Buffer.from([0xc3, 0x28]), { messageId: "bytes" });
  await letterOf("bytes");
  await bullmq.ask({ key: "text", task: "<b>" });
  await bullmq.ask({ key: "long", task: "x".repeat(5000) });
  const first = await letters("?limit=2");
  const second = await letters(`?limit=2&after=${first.next}`);
  expect(first.rows).toMatchObject([
    { broker: "amqp", size: 2, message: null, reason: expect.stringMatching(/not JSON/) },
    { broker: "bullmq", key: "text", message: expect.stringContaining('"task":"<b>"'), at: expect.any(Number) },
  ]);
  expect(second).toMatchObject({ rows: [{ key: "long", message: null }], next: null });
  for (const { id } of [...first.rows, ...second.rows]) await call(url, `DELETE /api/dead-letters/${id}`);
  expect((await letters()).rows).toEqual([]);
  expect((await call(url, `POST /api/dead-letters/${first.next}/resend`)).status).toBe(404);
});

test("RabbitMQ's user is checked, cannot be forged, and is kept when its dead letter is sent again", async () => {
  expect((await send("allowed", "blue", { userId })).value).toBe(3);
  expect((await send("nameless", "blue", {})).error.message).toMatch(/^userId: it is missing/);
  const headers = { "x-heddle-user": `${"A".repeat(43)} alice` };
  expect((await send("forged", "red", { headers })).error.message).toMatch(/^x-heddle-user: /);
  expect((await send("refused", "red", { userId })).error.message).toContain(
    `user "${userId}" may not submit to deployment "red"`,
  );

  const resend = async () => call(url, `POST /api/dead-letters/${(await letterOf("refused")).id}/resend`);
  expect((await resend()).status).toBe(200);
  expect((await until(() => answersTo("refused")[1])).error.message).toContain("may not submit");
  await succeed(cluster, "config", "apply", tenants(userId));
  await resend();
  expect((await until(() => answersTo("refused")[2])).value).toBe(3);
});

test("out of credit, HTTP says to come again, and RabbitMQ's user outlasts the holding queue", async () => {
  const gate = join(cluster.dir, "credit");
  for (let n = 0; n < 3; n++) await submit({ task: "gated", args: [gate, n] }, "");
  await until(() => rows(cluster, "throttles"));
  expect(await submit({ task: "now" })).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
  const answer = send("held", "blue", { userId });
  await until(() => cluster.redis.sismember(`${cluster.name}:holding`, "amqp blue"));
  writeFileSync(gate, "");
  expect((await answer).value).toBe(3);
});

test("an answer never goes to one of heddle's own queues", async () => {
  for (const own of ["submit", "batches", "holding-blue"]) {
    const replyTo = `${cluster.name}.${own}`;
    await amqp.send({ deployment: "blue", key: own, task: "add", args: [1, 2] }, { userId, replyTo });
    expect((await letterOf(own)).reason).toContain(`replyTo: "${replyTo}" is one of heddle's own queues`);
    expect((await call(url, `GET /api/results/blue/${own}`)).status).toBe(404);
  }
  await bullmq.send({ deployment: "blue", key: "job", task: "add", replyTo: "submit" });
  expect((await letterOf("job")).reason).toMatch(/^replyTo: .*not heddle's own/);
});

test("a RabbitMQ account cannot pass for a driver, and a driver still can use RabbitMQ", async () => {
  const profile = { role: "driver", name: "unsigned", user: "alice", queue: "root.red", tags: [], priority: 0 };
  const hello = pack({ kind: "hello", protocol: PROTOCOL_VERSION, address: newAddress(), profile });
  const publisher = new AmqpPublisher(amqp.amqp);
  for (const headers of [undefined, { [SIGNATURE_HEADER]: signBatch("default", hello, "another secret") }])
    await publisher.publish(`${cluster.name}.batches`, hello, { type: "default", headers });
  await until(() => cluster.schedulers[0].stderr.match(/No driver of this cluster has signed it/g)?.length === 2);

  // The replica knows the old secret, as it does after Redis has been emptied.
  await cluster.redis.del(`${cluster.name}:secret`);
  await drive(cluster, { transport: "amqp", name: "signed", user: "bob", queue: "blue" });
  const names = (await status()).jobs.map(({ name }) => name);
  expect([names.includes("signed"), names.includes("unsigned")]).toEqual([true, false]);
});
