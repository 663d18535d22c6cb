import { expect, test } from "vitest";

import { isGone } from "../support/processes.js";
import { expectEmpty, IMPATIENT, journal, PATIENCE, startCluster } from "../support/scene.js";
import { strayKeys } from "../support/stray-keys.js";
import { eventually, until } from "../support/waiting.js";
import { runProgram } from "./support/drivers.js";

test("a driver is not given up while it computes past its timeout, or while its heartbeat thread starts", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }], env: IMPATIENT });
  const gate = journal(cluster);
  const slowStart = cluster.write(
    "slow.cjs",
    `if (require("node:worker_threads").workerData?.heartbeat) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${4 * PATIENCE});
      require("node:fs").writeFileSync(${JSON.stringify(`${gate.path}.open`)}, "");
    }`,
  );
  const computing = runProgram(cluster, "compute", 4 * PATIENCE);
  const starting = runProgram(cluster, "hold", gate.path, { NODE_OPTIONS: `--require ${JSON.stringify(slowStart)}` });
  expect(await computing.ended).toMatchObject({ code: 0, stdout: `["small",[300000,1]]\n` });
  expect(await starting.ended).toMatchObject({ code: 0 });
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
  const cluster = await startCluster({ schedulers: 2, env: IMPATIENT });
  const gate = journal(cluster);
  const driver = runProgram(cluster, "hold", gate.path);
  await gate.started();
  await Promise.all([cluster.killLeader(), ...[driver, ...cluster.nodes].map((each) => each.kill())]);

  await expectEmpty(cluster);
  await eventually(() => strayKeys(cluster.redis, cluster.name)).toEqual([]);
});
