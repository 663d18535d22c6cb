import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { get } from "heddle";
import { expect, test } from "vitest";
import { nodeQueueName, openQueue, sendParcel } from "../../src/broker/bullmq.js";
import { isGone } from "../support/processes.js";
import { drive, expectEmpty, IMPATIENT, journal, PATIENCE, startCluster } from "../support/scene.js";
import { strayKeys } from "../support/stray-keys.js";
import { eventually, until } from "../support/waiting.js";
import { runProgram } from "./support/drivers.js";
import { echo } from "./support/tasks.js";

test("a driver that computes for five times its timeout keeps its refs", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  const { code, stdout } = await runProgram(cluster, "compute", 5 * PATIENCE).ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: `["small",[300000,1]]\n` });
});

test("a driver that is stopped past its timeout gets ConnectionError, and leaves nothing behind", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  const gate = journal(cluster);
  const driver = runProgram(cluster, "hold", gate.path);
  const { pid } = await gate.started();
  driver.signal("SIGSTOP");
  await expectEmpty(cluster);
  await until(() => isGone(pid));

  driver.signal("SIGCONT");
  const { code, stderr } = await driver.ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/given this process up: it sent no heartbeat/);
  await cluster.nodes[0].kill("SIGTERM");
  await eventually(() => strayKeys(cluster.redis, cluster.name)).toEqual([]);
});

test("no key is left of a driver and a node that were killed, even if their holder dies too", async () => {
  const cluster = await startCluster({ schedulers: 2, nodes: [{}, {}], env: IMPATIENT });
  const gate = journal(cluster);
  const driver = runProgram(cluster, "hold", gate.path);
  await gate.started();
  await Promise.all([driver, ...cluster.nodes, await cluster.holder()].map((each) => each.kill()));

  await expectEmpty(cluster);
  await eventually(() => strayKeys(cluster.redis, cluster.name)).toEqual([]);
});

test("a dead driver's running task makes room for another job", async () => {
  const cluster = await startCluster({ env: { ...IMPATIENT, HEDDLE_CANCEL_GRACE: "100ms" } });
  const gate = journal(cluster);
  const driver = runProgram(cluster, "hold", gate.path);
  await gate.started();
  await drive(cluster);
  const result = echo.remote("my turn");
  await driver.kill();
  expect(await get(result)).toBe("my turn");
});

test("a driver whose heartbeat thread is slow to start is not given up", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  const [gate, preload] = [journal(cluster), join(cluster.dir, "slow.cjs")];
  writeFileSync(
    preload,
    `if (require("node:worker_threads").workerData?.heartbeat) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${2 * PATIENCE});
      require("node:fs").writeFileSync(${JSON.stringify(`${gate.path}.open`)}, "");
    }`,
  );
  const driver = runProgram(cluster, "hold", gate.path, { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` });
  expect(await driver.ended).toMatchObject({ code: 0 });
});

test("a dead node's queue that a former holder has written to is removed by the next", async () => {
  const cluster = await startCluster({ nodes: [] });
  const holder = await cluster.holder();
  await holder.kill("SIGTERM");
  const queue = openQueue(cluster.redis, cluster.name, nodeQueueName("default", "0123456789abcdef01"));
  await sendParcel(queue, "default", Buffer.from("late"));
  await queue.close();
  expect(await strayKeys(cluster.redis, cluster.name)).not.toEqual([]);

  await cluster.addScheduler();
  await eventually(() => strayKeys(cluster.redis, cluster.name)).toEqual([]);
});
