import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect, disconnect, get } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startLocalService } from "../../src/cluster/services/local.js";
import { TestCluster } from "../support/cluster.js";
import { listed, succeed } from "../support/commands.js";
import { linesOf } from "../support/files.js";
import { until } from "../support/waiting.js";
import { add } from "./fixtures/tasks.js";
import { AmqpProducer, BullProducer, deploy, rows } from "./support.js";

const deployment = "demo";

/** For the tests that restart it. */
let rabbit;
beforeAll(async () => void (rabbit = await startLocalService("amqp")));
afterAll(() => rabbit?.stop());

async function setUp(options = {}) {
  const cluster = await TestCluster.start({ amqp: true, ...options });
  const [amqp, bullmq] = [new AmqpProducer(cluster), new BullProducer(cluster)];
  onTestFinished(async () => {
    await Promise.all([disconnect(), amqp.close(), bullmq.close()]);
    await cluster.stop();
  });
  await deploy(cluster, deployment);
  return { cluster, amqp, bullmq };
}

test(
  "3,000 keys, a tenth sent twice and through both brokers, outlast a replica and RabbitMQ",
  { timeout: 300_000 },
  async () => {
    const { cluster, amqp, bullmq } = await setUp({ schedulers: 2, env: rabbit.env });
    const file = join(cluster.dir, "runs");
    const keys = Array.from({ length: 3000 }, (_, index) => `k${index}`);
    const throughAmqp = keys.filter((_, index) => index % 2 === 0);
    const throughBullmq = keys.filter((_, index) => index % 2 === 1 || index % 10 === 0);
    const message = (key) => ({ deployment, key, task: "record", args: [file, key] });
    const sendAll = async (producer, own, third) => {
      for (let first = (third * own.length) / 3; first < ((third + 1) * own.length) / 3; first += 50) {
        // A producer repeats what its broker has not confirmed.
        await Promise.all(
          own.slice(first, first + 50).map((key) => until(() => producer.send(message(key)).then(() => true), 120_000)),
        );
      }
    };
    const send = (third) => Promise.all([sendAll(amqp, throughAmqp, third), sendAll(bullmq, throughBullmq, third)]);
    const answered = () => amqp.answers.length + bullmq.answers.length;

    // Each third is sent only after the fault before it, so both come in mid-run however fast the machine is.
    const first = send(0);
    await until(() => answered() > 200);
    await cluster.killLeader();
    await Promise.all([first, cluster.addScheduler()]);
    const second = send(1);
    await until(() => answered() > 1300);
    await rabbit.kill("SIGKILL");
    await Promise.all([rabbit.restart(), second, send(2)]);

    const keysOf = ({ answers }) => new Set(answers.filter(({ key, value }) => value === key).map(({ key }) => key));
    await until(
      () => keysOf(amqp).size === throughAmqp.length && keysOf(bullmq).size === throughBullmq.length,
      120_000,
    );
    expect(linesOf(file).sort()).toEqual(keys.sort());
    expect([await cluster.check(), await listed(cluster, "dead-letters")]).toEqual([[], []]);
  },
);

test("messages published while no replica runs are done by one that runs until idle", async () => {
  const { cluster, amqp, bullmq } = await setUp();
  await cluster.schedulers[0].kill("SIGTERM");
  for (const producer of [amqp, bullmq]) {
    await Promise.all(Array.from({ length: 200 }, (_, n) => producer.send({ deployment, task: "add", args: [n, 1] })));
  }
  expect([...amqp.answers, ...bullmq.answers]).toEqual([]);
  await succeed(cluster, "scheduler", "--until-idle");
  await until(() => amqp.answers.length === 200 && bullmq.answers.length === 200);
  expect([...amqp.answers, ...bullmq.answers].reduce((sum, { value }) => sum + value, 0)).toBe(200 * 201);
});

test("a full or missing reply queue holds up nobody, and gets its answers once it can", async () => {
  const { cluster, amqp, bullmq } = await setUp();
  const channel = await amqp.amqp.channel();
  const [full, missing] = [`${cluster.name}-full`, `${cluster.name}-missing`];
  await channel.assertQueue(full, {
    exclusive: true,
    arguments: { "x-max-length": 2, "x-overflow": "reject-publish" },
  });
  for (const replyTo of [full, missing]) {
    for (let n = 0; n < 10; n++) await amqp.send({ deployment, task: "add", args: [n, 0] }, { replyTo });
  }
  for (const producer of [amqp, bullmq])
    expect((await producer.ask({ deployment, task: "add", args: [1, 2] })).value).toBe(3);
  await connect(cluster.options);
  expect(await get(add.remote(2, 2))).toBe(4);
  await amqp.send("not JSON", { replyTo: missing });
  await until(async () => (await rows(cluster, "answers")) === 19);

  // They survive the holder too.
  await cluster.schedulers[0].kill("SIGTERM");
  await cluster.addScheduler();
  const arrived = new Set();
  await channel.assertQueue(missing, { exclusive: true });
  for (const queue of [full, missing])
    await channel.consume(queue, ({ content }) => arrived.add(`${queue} ${JSON.parse(content).value}`), {
      noAck: true,
    });
  await until(async () => arrived.size === 21 && (await rows(cluster, "answers")) === 0);
});

test("a deployment that is out of credit holds up no other deployment and no driver", async () => {
  const { cluster, amqp, bullmq } = await setUp({ nodes: [{ cpus: 2 }], env: { HEDDLE_DEPLOYMENT_CREDIT: "3" } });
  await deploy(cluster, "other");
  const gate = join(cluster.dir, "gate");
  for (let n = 0; n < 3; n++) await amqp.send({ deployment, task: "gated", args: [gate, n] });
  await until(() => rows(cluster, "throttles"));
  // More than a replica has in hand from either broker.
  for (const producer of [amqp, bullmq]) {
    await Promise.all(Array.from({ length: 600 }, () => producer.send({ deployment, task: "add", args: [1, 1] })));
    expect((await producer.ask({ deployment: "other", task: "add", args: [1, 2] })).value).toBe(3);
  }
  await connect(cluster.options);
  expect(await get(add.remote(2, 2))).toBe(4);
  expect([amqp.answers.length, bullmq.answers.length, existsSync(gate)]).toEqual([1, 1, false]);
  expect(await listed(cluster, "deployments")).toMatchObject([{ hasCredit: false }, { hasCredit: true }]);

  writeFileSync(gate, "");
  await until(() => amqp.answers.length === 604 && bullmq.answers.length === 601);
});

test("during a resource alarm, BullMQ's answers go on and RabbitMQ's wait", async () => {
  const { cluster, amqp, bullmq } = await setUp({ nodes: [{ cpus: 2 }], env: rabbit.env });
  const gate = join(cluster.dir, "gate");
  await amqp.send({ deployment, task: "gated", args: [gate, "at last"] });
  await until(() => rows(cluster, "tasks"));
  const alarm = join(rabbit.dir, "conf.d", "alarm.conf");
  mkdirSync(dirname(alarm), { recursive: true });
  writeFileSync(alarm, "disk_free_limit.absolute = 1000000GB\n");
  await rabbit.restart();
  writeFileSync(gate, "");
  await cluster.schedulers[0].printed(/takes no messages/);
  expect((await bullmq.ask({ deployment, task: "add", args: [1, 2] })).value).toBe(3);
  rmSync(alarm);
  await rabbit.restart();
  await until(() => amqp.answers.some(({ value }) => value === "at last"));
});
