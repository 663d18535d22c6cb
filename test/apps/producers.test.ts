import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { call, listen, serve } from "../http/support.js";
import { AmqpProducer, BullProducer, deploy } from "../producers/support.js";
import { succeed } from "../support/commands.js";
import { linesOf, scratchFile } from "../support/files.js";
import { ROOT } from "../support/processes.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

const cluster = sharedCluster({ amqp: true, schedulers: 1, nodes: [{ cpus: 2 }] });
let url, producer;

const ask = (task, args, more = {}) => producer.ask({ deployment: "app", task, args, ...more });

beforeAll(async () => {
  [url] = await Promise.all([serve(cluster), deploy(cluster, "app", `${ROOT}test/apps/tasks.ts`)]);
  producer = new BullProducer(cluster);
});
afterAll(() => producer.close());

test("messages are debounced and batched, and carry their meta", async () => {
  const file = scratchFile().path;
  const options = { debounce: { key: "k", wait: "1h", max: "1h" } };
  await producer.send({ deployment: "app", key: "never", task: "note", args: [file, "never"], options });
  await eventually(async () => (await call(url, "GET /api/results/app/never")).status).toBe(202);
  await ask("note", [file, "last"], { options: { debounce: { key: "k", wait: 10 } } });
  await eventually(() => producer.answers.map(({ value }) => value)).toEqual(["last", "last"]);
  const answers = await Promise.all(range(8).map((index) => ask("measure", ["x".repeat(index)])));
  expect(answers.map(({ value }) => value)).toEqual(range(8).map((index) => [index, 8]));
  expect((await ask("whoAsks", [1], { options: { meta: { request: "r" } } })).value).toEqual({
    request: "r",
    hops: "1",
  });
});

test.each(Object.entries({ BullMQ: BullProducer, RabbitMQ: AmqpProducer }))(
  "a serial's messages keep their order with two replicas, large arguments and a pause: %s",
  async (_, Producer) => {
    const [file, sender] = [scratchFile().path, new Producer(cluster)];
    onTestFinished(() => sender.close());
    const send = (index) => {
      const args = [file, index, 0, index % 7 === 0 ? "x".repeat(200_000) : ""];
      return sender.send({ deployment: "app", task: "note", args, options: { serial: "bob" } });
    };
    const sendPart = (part) => Promise.all(range(20).map((index) => send(20 * part + index)));
    await sendPart(0);
    await succeed(cluster, "pause", "app");
    await sendPart(1);
    await succeed(cluster, "resume", "app");
    await sendPart(2);
    await eventually(() => linesOf(file)).toHaveLength(120);
    expect(linesOf(file)).toEqual(range(60).flatMap((index) => [`start ${index}`, `end ${index}`]));
  },
);

test("wrong arguments and options are refused with their path", async () => {
  expect((await ask("invite", [{ email: 5 }, 1])).error).toMatchObject({
    code: "REJECTED",
    message: expect.stringMatching(/^args\[0\]\.email: /),
  });
  const options = { debounce: { key: "k", wait: "soon" } };
  expect((await ask("note", [], { options })).error.message).toMatch(/^options\.debounce: .*wait.*"soon"/);
});

test("an operator pauses and resumes a target", async () => {
  await succeed(cluster, "targets", "apply", cluster.write("targets.yaml", "targets: { api: {} }"));
  await succeed(cluster, "targets", "pause", "api");
  const answer = ask("whoAsks", [0], { options: { target: "api" } });
  expect(await succeed(cluster, "list", "targets")).toMatch(/PAUSED UNTIL.*\napi +yes +resumed/);
  await succeed(cluster, "targets", "resume", "api");
  expect((await answer).ok).toBe(true);
});

test("events and the order of a serial come through a retry and a failover", async () => {
  const [gate, file] = [scratchFile().path, scratchFile().path];
  const submit = (message) =>
    call(url, "POST /api/submit", { body: { deployment: "app", options: { serial: "ann" }, ...message } });
  await submit({ key: "story", task: "narrate", args: [gate, ["a", "b\n\ndata: c"], "crash"] });
  for (const index of range(3)) await submit({ task: "note", args: [file, index] });
  const reader = await listen(url, "/api/follow/app/story");
  await eventually(() => reader.events).toHaveLength(2);
  const cursor = reader.lastId;
  await cluster.killLeader();
  writeFileSync(`${gate}.1`, "");
  await eventually(() => reader.events).toHaveLength(4);
  expect(linesOf(file)).toEqual([]);
  writeFileSync(`${gate}.2`, "");
  await eventually(() => reader.hasEnded).toBe(true);
  expect(reader.events.map(({ word }) => word)).toEqual(["a", "b\n\ndata: c", "a", "b\n\ndata: c", "end"]);
  expect(reader.notices).toEqual([{ event: "restart" }, { event: "end", key: "story", ok: true, value: 2 }]);
  await eventually(() => linesOf(file)).toEqual(range(3).flatMap((index) => [`start ${index}`, `end ${index}`]));

  const back = await listen(url, "/api/follow/app/story", { headers: { "last-event-id": cursor } });
  await eventually(() => back.hasEnded).toBe(true);
  expect([back.events, back.notices]).toEqual([reader.events.slice(2), reader.notices]);
  expect((await call(url, "GET /api/follow/app/nothing")).status).toBe(404);
  expect((await call(url, "GET /api/follow/app/story?after=7")).status).toBe(400);
});
