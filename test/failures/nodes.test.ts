import { readdirSync } from "node:fs";
import { CrashError, get, inspect } from "heddle";
import { expect, test } from "vitest";
import { PYTHON } from "../executors/support.js";
import { isGone, processTree } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, IMPATIENT, journal, nodeIds, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { describeBytes, echo, gated, gatedChild, gatedPython, make, noted } from "./support/tasks.js";

const isDraining = async (cluster) => (await cluster.status()).nodes.some(({ state }) => state === "draining");

test("kill -9 of a node ends its executors and their children, and its attempts are retried", async () => {
  const cluster = await startCluster({ nodes: [{ name: "doomed", cpus: 2 }], env: IMPATIENT });
  await drive(cluster);
  const large = make.remote(300_000, 5);
  await get(large);
  const [gate, other] = [journal(cluster), journal(cluster)];
  const retried = gated.remote(gate.path, "again", true);
  const spent = gated.options({ retries: 0 }).remote(other.path, "never");
  const [{ pid, child }] = await Promise.all([gate.started(), other.started()]);
  // A loss is charged once the node has reported the start.
  await until(async () =>
    (await cluster.redis.hvals(`${cluster.name}:{default}:attempts`)).every((row) => row.includes("started")),
  );
  await cluster.nodes[0].kill();

  await until(() => isGone(pid) && isGone(child));
  gate.open();
  await cluster.addNode({ name: "heir" });
  expect(await get(retried)).toEqual({ value: "again", attempt: 2, node: "heir" });
  const error = await get(spent).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CrashError);
  expect(error.message).toMatch(/its node "doomed" sent no heartbeat/);
  expect(await get(describeBytes.remote(large))).toEqual([300_000, 5]);
  expect(readdirSync(cluster.dir).filter((name) => name.startsWith("heddle-node-"))).toHaveLength(1);
  await expectEmpty(cluster);
});

test("a node that was given up kills what it ran, and joins again", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  await drive(cluster);
  const gate = journal(cluster);
  const result = gated.remote(gate.path, "again");
  const { pid } = await gate.started();
  cluster.nodes[0].signal("SIGSTOP");
  await eventually(() => nodeIds(cluster)).toEqual([]);
  cluster.nodes[0].signal("SIGCONT");

  await gate.started(2);
  expect(isGone(pid)).toBe(true);
  gate.open();
  expect(await get(result)).toMatchObject({ value: "again", attempt: 2 });
  await expectEmpty(cluster);
});

test("a node that is restarted under the same name takes work each time", async () => {
  const cluster = await startCluster({ nodes: [], env: IMPATIENT });
  await drive(cluster);
  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"]) {
    const node = await cluster.addNode({ name: "same" });
    expect(await get(range(20).map((number) => echo.remote(number)))).toEqual(range(20));
    await node.kill(signal);
  }
});

test("idle nodes that join mid-run take queued tasks over, and none runs twice", async () => {
  const cluster = await startCluster({ nodes: [{ name: "first" }] });
  await drive(cluster);
  // Quick runs teach the scheduler to queue this task deeply behind one allocation.
  const [open, gate] = [journal(cluster), journal(cluster)];
  open.open();
  await get(range(500).map((number) => gated.remote(open.path, number)));
  const runs = journal(cluster);
  runs.open();
  const stuck = gated.remote(gate.path, "stuck");
  const queued = range(500).map((number) => gated.remote(runs.path, number));
  await gate.started();
  await Promise.all([cluster.addNode(), cluster.addNode()]);

  expect((await get(queued)).map(({ value }) => value)).toEqual(range(500));
  expect(runs.runs()).toHaveLength(500);
  expect((await inspect(stuck)).state).toBe("running");
  expect(gate.runs()).toHaveLength(1);
});

test("on SIGTERM a node lets its running task end, takes no other, and leaves", async () => {
  const cluster = await startCluster({ nodes: [{ name: "leaving", cpus: 2 }] });
  await drive(cluster);
  const [gate, runs] = [journal(cluster), journal(cluster)];
  const running = gated.remote(gate.path, "finished");
  await gate.started();
  cluster.nodes[0].signal("SIGTERM");
  await until(() => isDraining(cluster));
  const next = noted.remote(runs.path, 1);
  await inspect(next);
  gate.open();

  expect(await get(running)).toEqual({ value: "finished", attempt: 1, node: "leaving" });
  expect((await cluster.nodes[0].ended).code).toBe(0);
  expect(await nodeIds(cluster)).toEqual([]);
  await cluster.addNode({ name: "heir" });
  await get(next);
  expect(runs.runs()).toEqual([{ number: 1, node: "heir" }]);
});

test.each(["parents", "children"])(
  "SIGTERM to a node's whole process tree, %s first, crashes no task",
  async (first) => {
    const cluster = await startCluster({
      nodes: [{ name: "leaving", cpus: 3, flags: ["--executor", `python=${PYTHON}`] }],
    });
    await drive(cluster);
    const [gate, once] = [journal(cluster), { retries: 0 }];
    const plain = gated.options(once).remote(gate.path, "finished");
    const python = gatedPython.options(once).remote(gate.path, `${gate.path}.open`);
    const parent = gatedChild.options(once).remote(gate.path);
    await gate.started(3);
    const tree = processTree(cluster.nodes[0].pid);
    for (const pid of first === "parents" ? tree : tree.reverse()) process.kill(pid, "SIGTERM");
    await until(() => isDraining(cluster));
    gate.open();

    expect(await get([plain, python])).toEqual([{ value: "finished", attempt: 1, node: "leaving" }, 1]);
    expect((await cluster.nodes[0].ended).code).toBe(0);
    await cluster.addNode({ name: "heir" });
    expect(await get(parent)).toBe("heir");
  },
);

test.each([
  ["its deadline", "200ms", 1],
  ["a second signal", "1h", 2],
])("a drain ends at %s, and the task that it stops is not charged a retry", async (_, timeout, signals) => {
  const cluster = await startCluster({ env: { HEDDLE_DRAIN_TIMEOUT: timeout } });
  await drive(cluster);
  const [gate, [node]] = [journal(cluster), cluster.nodes];
  const result = gated.options({ retries: 0 }).remote(gate.path, "moved", true);
  const { pid, child } = await gate.started();
  node.signal("SIGTERM");
  if (signals === 2) await node.printed(/Draining/).then(() => node.signal("SIGTERM"));

  expect((await node.ended).code).toBe(0);
  await until(() => isGone(pid) && isGone(child));
  gate.open();
  await cluster.addNode({ name: "heir" });
  expect(await get(result)).toMatchObject({ value: "moved", node: "heir" });
});
