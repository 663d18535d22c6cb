import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { consume, openAsProducer } from "../../src/broker/bullmq.js";
import { pause } from "../../src/support/time.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

const cluster = sharedCluster({ schedulers: 0, nodes: [] });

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
