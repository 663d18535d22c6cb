import { get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { consume, openQueue, removeQueue, addPackedJob } from "../../src/broker/bullmq.js";
import { RemoteLink } from "../../src/cluster/remote.js";
import { SILENT } from "../../src/support/log.js";
import { configureNode } from "../../src/workers/node/config.js";
import { NodeDaemon } from "../../src/workers/node/node.js";
import { BARE_ENV } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, nodeIds, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { noted } from "./support/tasks.js";

/** A real node in this process, whose orders pass through `relay` on their way from its stream. */
async function addNodeBehind(cluster, relay) {
  const link = await RemoteLink.open(cluster.settings, "default", "direct");
  const open = link.open.bind(link);
  link.open = (address, role, onFrame) =>
    open(address, role, (frame) => (frame.type === "orders" ? relay(() => onFrame(frame)) : onFrame(frame)));
  const options = {
    name: "relayed",
    cpus: 4,
    resources: [],
    labels: [],
    dir: cluster.dir,
    secrets: [],
    installations: [],
    executorTypes: {},
  };
  const node = new NodeDaemon(configureNode(options, BARE_ENV), link, SILENT, []);
  onTestFinished(() => node.halt().finally(() => link.close()));
  await node.ready;
}

test("with orders three heartbeats late, each of 10,000 tasks runs once", { timeout: 240_000 }, async () => {
  const cluster = await startCluster({
    nodes: [],
    env: { HEDDLE_HEARTBEAT: "50ms", HEDDLE_MISSED_HEARTBEATS: "400" },
  });
  let frames = 0;
  await addNodeBehind(cluster, (deliver) => (frames++, setTimeout(deliver, 150)));
  await drive(cluster);
  const [nodes, runs] = [await nodeIds(cluster), journal(cluster)];

  expect(await get(range(10_000).map((number) => noted.remote(runs.path, number)))).toEqual(range(10_000));
  expect(runs.runs()).toHaveLength(10_000);
  expect(frames).toBeGreaterThan(10);
  expect(await nodeIds(cluster)).toEqual(nodes);
  await expectEmpty(cluster);
});

test("a queue goes whole, with its waiting and active jobs, even if the remover hangs up at once", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const queue = openQueue(cluster.redis, cluster.name, "node-gone");
  for (const number of range(3)) await addPackedJob(queue, "default", Buffer.from([number]));
  let taken = 0;
  const stallAtSecond = async () => ++taken === 2 && new Promise(() => {});
  const consumer = consume(cluster.settings, "node-gone", { concurrency: 1, shared: false }, stallAtSecond);
  await until(() => taken === 2);
  await Promise.all([consumer.close(), queue.close()]);
  const remover = cluster.redis.duplicate();
  await remover.ping();

  await Promise.allSettled([removeQueue(remover, cluster.name, "node-gone"), remover.quit()]);
  expect(await cluster.keys()).toEqual([]);
});
