import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Amqp, QUORUM_QUEUE } from "../../src/broker/amqp.js";
import { startLocalService } from "../../src/cluster/services/local.js";
import { SILENT } from "../../src/support/log.js";
import { pathWith } from "../support/conda.js";
import { linesOf } from "../support/files.js";
import { range } from "../support/range.js";
import { startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { AmqpProducer, BullProducer, deploy, rows } from "./support.js";

const deployment = "demo";
const QUORUM = { "x-queue-type": "quorum" };

describe.each([
  { version: "3.13", lossy: [-1, 20], safe: [undefined, 2 ** 31 - 1] },
  { version: "4", lossy: [undefined, 20], safe: [-1, 2 ** 31 - 1] },
])("on RabbitMQ $version", ({ version, lossy, safe }) => {
  let rabbit, amqp;
  beforeAll(async () => {
    const PATH = version === "4" ? process.env.PATH : await pathWith("rabbitmq-server", version);
    rabbit = await startLocalService("amqp", { env: { ...process.env, PATH } });
    amqp = new Amqp(rabbit.env.HEDDLE_AMQP_URL, SILENT);
  }, 600_000);
  afterAll(() => amqp.close().then(() => rabbit.stop()));

  async function existing(name, options) {
    const channel = await amqp.channel();
    await channel.assertQueue(name, options).then(() => channel.close());
    return name;
  }
  const withLimit = (limit) => ({
    arguments: { ...QUORUM, "x-max-length": 1000, ...(limit && { "x-delivery-limit": limit }) },
  });

  test("a message outlasts 25 redeliveries", async () => {
    await amqp.declare("again", QUORUM_QUEUE);
    const publisher = await amqp.confirmChannel();
    expect(publisher.connection.serverProperties.version).toMatch(new RegExp(`^${version}\\.`));
    publisher.sendToQueue("again", Buffer.from("kept"), { persistent: true });
    await publisher.waitForConfirms();
    for (let delivery = 0; delivery <= 25; delivery++) {
      const channel = await amqp.channel();
      expect(String((await until(() => channel.get("again"), 10_000)).content)).toBe("kept");
      await channel.close();
    }
  });

  test("a queue that exists is refused by name if it would lose messages, and else taken", async () => {
    for (const limit of lossy) {
      const declared = amqp.declare(await existing(`lossy ${limit}`, withLimit(limit)), QUORUM_QUEUE);
      await expect(declared).rejects.toThrow(/the queue lossy .* so it drops a message .*delete it/);
    }
    const transient = await existing("transient", { durable: false });
    await expect(amqp.declare(transient, QUORUM_QUEUE)).rejects.toThrow(/does not outlast a restart/);
    for (const limit of safe) await amqp.declare(await existing(`safe ${limit}`, withLimit(limit)), QUORUM_QUEUE);
    await amqp.declare(await existing("classic", { durable: true }), QUORUM_QUEUE);

    const cluster = await startCluster({ schedulers: 0, nodes: [], env: rabbit.env });
    await existing(`${cluster.name}.submit`, withLimit(lossy[0]));
    const { code, stderr } = await cluster.heddle(["scheduler"]).ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(`On RabbitMQ ${version}.*x-delivery-limit`)]);
  });

  test("a replica starts while it is down, and messages that wait past consumer_timeout run once", async () => {
    await rabbit.kill("SIGKILL");
    const env = { ...rabbit.env, HEDDLE_DEPLOYMENT_CREDIT: "1" };
    const cluster = await startCluster({ env });
    await cluster.schedulers[0].printed(/submit is not served.*Cannot reach RabbitMQ at amqp:\/\/127/);
    const bullmq = new BullProducer(cluster);
    onTestFinished(() => bullmq.close());
    await deploy(cluster, deployment);
    expect((await bullmq.ask({ deployment, task: "add", args: [1, 2] })).value).toBe(3);

    const timeouts = "[{rabbit, [{consumer_timeout, 4000}, {channel_tick_interval, 200}]}].\n";
    writeFileSync(join(rabbit.dir, "advanced.config"), timeouts);
    await rabbit.restart();
    await cluster.schedulers[0].printed(/submit is served again/);
    const producer = new AmqpProducer(cluster);
    onTestFinished(() => producer.close());
    const [gate, file] = [join(cluster.dir, "gate"), join(cluster.dir, "runs")];
    await bullmq.send({ deployment, task: "gated", args: [gate, 0] });
    await until(() => rows(cluster, "throttles"));
    const lines = range(20).map(String);
    await Promise.all(lines.map((line) => producer.send({ deployment, task: "record", args: [file, line] })));
    const isTimeout = (line) => /timed out waiting.*holding-demo|holding-demo.*timed out waiting/.test(line);
    await until(() => linesOf(join(rabbit.dir, "output.log")).filter(isTimeout).length >= 2);

    writeFileSync(gate, "");
    await eventually(() => new Set(producer.answers.map(({ value }) => value))).toEqual(new Set(lines));
    expect(linesOf(file).sort()).toEqual(lines.sort());
  });
});
