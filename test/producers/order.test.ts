import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { consumeAmqp } from "../../src/broker/amqp-consumer.js";
import { AmqpPublisher } from "../../src/broker/amqp-publisher.js";
import { Amqp, QUORUM_QUEUE } from "../../src/broker/amqp.js";
import { consume, openAsProducer } from "../../src/broker/bullmq.js";
import { SILENT } from "../../src/support/log.js";
import { pause } from "../../src/support/time.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

const cluster = sharedCluster({ amqp: true, schedulers: 0, nodes: [] });

test("BullMQ's jobs are handled in their order, while some end as others come", async () => {
  const seen = [];
  const options = { concurrency: 64, shared: true, inOrder: true };
  const consumer = consume(cluster.settings, "ordered", options, async (index) => {
    seen.push(index);
    await pause(index % 3);
  });
  const queue = openAsProducer(cluster.redis, cluster.name, "ordered");
  onTestFinished(() => Promise.all([consumer.close(), queue.close()]));
  for (const part of range(50))
    await queue.addBulk(range(40).map((at) => ({ name: "", data: 1 + 40 * part + at, opts: { jobId: randomUUID() } })));
  await eventually(() => seen).toHaveLength(2000);
  expect(seen).toEqual(range(2000).map((index) => 1 + index));
});

test("RabbitMQ's messages keep their order while one consumer takes the place of another", async () => {
  const [seen, queue, amqp] = [[], `${cluster.name}.ordered`, new Amqp(cluster.settings.amqpUrl, SILENT)];
  const handle = async ({ content }, { onStored }) => {
    seen.push(Number(content));
    onStored();
    await pause(200);
  };
  const consumer = consumeAmqp(amqp, { queue, options: QUORUM_QUEUE, prefetch: 8, handle });
  onTestFinished(async () => {
    await consumer.close();
    await (await amqp.channel()).deleteQueue(queue);
    await amqp.close();
  });
  await consumer.ready;
  const publisher = new AmqpPublisher(amqp);
  for (const index of range(600)) await publisher.publish(queue, Buffer.from(`${index}`), {});
  await eventually(() => seen).toHaveLength(600);
  expect(seen).toEqual(range(600));
});
