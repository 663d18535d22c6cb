import { get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { consume, openQueue, removeQueue, sendParcel } from "../../src/broker/bullmq.js";
import { RemoteLink } from "../../src/cluster/remote.js";
import { SILENT } from "../../src/support/log.js";
import { configureNode } from "../../src/workers/node/config.js";
import { NodeDaemon } from "../../src/workers/node/node.js";
import { BARE_ENV } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, IMPATIENT, journal, nodeIds, PATIENCE, startCluster } from "../support/scene.js";
import { outlast, until } from "../support/waiting.js";
import { echo, noted } from "./support/tasks.js";

/** A real node in this process, whose orders pass through `relay` on their way from its queue. */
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

test(
  "with orders three heartbeats late and a tenth dropped, each of 10,000 tasks runs once",
  { timeout: 240_000 },
  async () => {
    const cluster = await startCluster({
      nodes: [],
      env: { HEDDLE_HEARTBEAT: "50ms", HEDDLE_MISSED_HEARTBEATS: "400" },
    });
    let frames = 0;
    await addNodeBehind(cluster, (deliver) => ++frames % 10 === 0 || setTimeout(deliver, 150));
    await drive(cluster);
    const [nodes, runs] = [await nodeIds(cluster), journal(cluster)];

    expect(await get(range(10_000).map((number) => noted.remote(runs.path, number)))).toEqual(range(10_000));
    expect(runs.runs()).toHaveLength(10_000);
    expect(frames).toBeGreaterThan(10);
    expect(await nodeIds(cluster)).toEqual(nodes);
    await expectEmpty(cluster);
  },
);

test("a node that beats but takes no orders is given up, and its work goes elsewhere", async () => {
  const cluster = await startCluster({ nodes: [], env: IMPATIENT });
  let isDeaf = true;
  await addNodeBehind(cluster, (deliver) => isDeaf || deliver());
  await drive(cluster);
  const [deaf] = await nodeIds(cluster);
  const result = echo.options({ retries: 0 }).remote("heard");

  await cluster.schedulers[0].printed(/took no orders for/);
  isDeaf = false;
  expect(await get(result)).toBe("heard");
  await until(async () => !(await nodeIds(cluster)).includes(deaf));
});

test("a node is not taken for deaf because no replica was there to send its orders again", async () => {
  const cluster = await startCluster({ nodes: [], env: IMPATIENT });
  let dropped = 0;
  let relay = () => dropped++;
  await addNodeBehind(cluster, (deliver) => relay(deliver));
  await drive(cluster);
  const nodes = await nodeIds(cluster);
  const result = echo.remote("late");
  await until(() => dropped > 0);
  await cluster.schedulers[0].kill();
  await outlast(3.2 * PATIENCE);
  relay = (deliver) => setTimeout(deliver, 600);
  await cluster.addScheduler();

  expect(await get(result)).toBe("late");
  expect(await nodeIds(cluster)).toEqual(nodes);
});

test("a node's queue goes whole, with its waiting and active jobs, even if the remover hangs up at once", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const queue = openQueue(cluster.redis, cluster.name, "node-gone");
  for (const number of range(3)) await sendParcel(queue, "default", Buffer.from([number]));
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
