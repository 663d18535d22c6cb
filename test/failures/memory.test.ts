import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { ReplyQueues } from "../../src/replica/producers/reply-queues.js";
import { PartitionKeys } from "../../src/store/keys.js";
import { readMemory } from "../../src/store/memory.js";
import { sendToInbox } from "../../src/store/partition.js";
import { BullProducer, deploy, rows } from "../producers/support.js";
import { linesOf } from "../support/files.js";
import { range } from "../support/range.js";
import { drive, ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { echo } from "./support/tasks.js";

const TEXT = randomBytes(20_000).toString("hex");

async function produce(maxmemory) {
  const redis = await ownService("redis", { maxmemory, appendfsync: "everysec" });
  const cluster = await startCluster({ env: redis.env });
  await deploy(cluster, "d");
  const producer = new BullProducer(cluster);
  onTestFinished(() => producer.close());
  return { cluster, producer };
}

test(
  "a BullMQ backlog that fills Redis drains, and meanwhile status and the log say why messages wait",
  { timeout: 300_000 },
  async () => {
    const { cluster, producer } = await produce("16mb");
    await cluster.nodes[0].kill("SIGTERM");
    await cluster.schedulers[0].kill("SIGTERM");
    let sent = 0;
    const sendAll = async () => {
      for (; ; sent++) await producer.send({ deployment: "d", task: "echo", args: [sent, TEXT] });
    };
    await expect(sendAll()).rejects.toThrow(/OOM/);
    const scheduler = await cluster.addScheduler();
    await scheduler.printed(/New messages for deployment \\?"d\\?" wait in their broker/);
    await eventually(() => cluster.status()).toMatchObject({
      paused: [{ deployment: "d" }],
      redis: { limit: 16 * 2 ** 20 },
    });
    await cluster.addNode();

    // The reader takes an answer again if the full Redis has refused to mark it as read.
    const values = () => new Map(producer.answers.map(({ key, value }) => [key, value]));
    await until(() => values().size === sent, 180_000);
    expect([...values().values()].sort(([a], [b]) => a - b)).toEqual(range(sent).map((n) => [n, TEXT]));
    await eventually(async () => (await readMemory(cluster.redis)).used).toBeLessThan(8 * 2 ** 20);
    expect(await cluster.check()).toEqual([]);
  },
);

test("keys whose results are twice Redis's size are all answered, and still run once after a takeover", async () => {
  const { cluster, producer } = await produce("16mb");
  const log = join(cluster.dir, "runs");
  const message = (n) => ({ deployment: "d", key: `key-${n}`, task: "record", args: [log, `${n} ${TEXT}`] });
  for (let sent = 0; sent < 800; sent += 40) {
    await Promise.all(range(40).map((n) => producer.send(message(sent + n))));
    await until(() => producer.answers.length === sent + 40);
  }
  await eventually(() => rows(cluster, "tickets")).toBeLessThan(200);
  await cluster.schedulers[0].kill("SIGTERM");
  await cluster.addScheduler();

  expect((await producer.ask(message(0))).value).toBe(`0 ${TEXT}`);
  expect((await producer.ask({ ...message(2), key: "key-1" })).error.code).toBe("REJECTED");
  expect(JSON.parse((await cluster.heddle(["result", "key-3"]).ended).stdout).value).toBe(`3 ${TEXT}`);
  expect(linesOf(log)).toHaveLength(800);
  expect(await cluster.check()).toEqual([]);
});

test("a reply queue takes no more than its room, and goes when its answers have expired", async () => {
  const { redis, name } = await startCluster({ schedulers: 0, nodes: [] });
  const queues = new ReplyQueues(redis, name);
  onTestFinished(() => queues.close());
  const letters = range(5).map((n) => ({ id: `${n}`, json: { value: TEXT }, expires: 1000 }));
  const refusals = await queues.add("unread", letters, 100_000);
  expect(refusals.map((error) => error?.code)).toEqual([undefined, undefined, undefined, "CONNECTION", "CONNECTION"]);
  await queues.tidy(2000);
  expect(await redis.llen(`${name}:unread:wait`)).toBe(3);
  await queues.tidy(Date.now());
  expect(await redis.keys(`${name}:*`)).toEqual([]);
});

test("an inbox that nobody reads takes only so many heartbeats", async () => {
  const { redis, name } = await startCluster({ schedulers: 0, nodes: [] });
  const keys = new PartitionKeys(name, "default");
  const send = () => sendToInbox(redis, keys, Buffer.from("beat"), 2);
  await Promise.all([send(), send()]);
  await expect(send()).rejects.toThrow(/^UNREAD/);
  await redis.set(keys.lock, "a replica's");
  await send();
  expect(await redis.xlen(keys.inbox)).toBe(3);
});

test("while Redis is away, submit ends at its timeout or signal, and its key makes a repeat safe", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ env: redis.env });
  await drive(cluster);
  await get(echo.remote(0));
  await redis.kill("SIGSTOP");
  const late = echo.submit([1], { key: "k", timeout: 100 });
  await expect(late).rejects.toMatchObject({
    code: "TIMEOUT",
    message: expect.stringMatching(/unknown whether.*safe/),
  });
  await expect(echo.submit([1], { key: "k", signal: AbortSignal.timeout(10) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  await redis.kill("SIGCONT");
  expect(await get(await echo.submit([1], { key: "k" }))).toBe(1);
  expect((await cluster.status()).tasks.finished).toBe(2);
});
