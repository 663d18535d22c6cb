import { connect, get } from "heddle";
import { expect, test } from "vitest";
import { succeed } from "../support/commands.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { cpusByQueue, startJob, tenantFile } from "./support.js";
import { polite } from "./tasks.js";

const queuesOf = async (cluster) => Object.keys(await cpusByQueue(cluster));

test("validate and apply read files as people save them, and an invalid one changes nothing", async () => {
  const cluster = await startCluster({ nodes: [] });
  const clean = tenantFile("{ name: a }", "usergroupresolver: { type: ldap }");
  const checked = await cluster.heddle(["config", "validate", cluster.write("queues.yaml", clean)]).ended;
  expect([checked.stdout, checked.stderr]).toEqual([
    expect.stringMatching(/is valid: default \(2 queues\)/),
    expect.stringMatching(/Line 3/),
  ]);
  expect(await succeed(cluster, "config", "apply", cluster.write("queues.yaml", clean))).toMatch(/^Applied/);
  expect(
    await succeed(cluster, "config", "apply", cluster.write("queues.yaml", `\ufeff${clean.replaceAll("\n", "\r\n")}`)),
  ).toMatch(/in force already/);

  const bad = cluster.write("queues.yaml", tenantFile("{ name: b }, { name: B }"));
  for (const args of [
    ["config", "apply", bad],
    ["config", "validate", bad],
    ["scheduler", "--config", bad],
    ["up", "--config", bad],
  ])
    await expect(succeed(cluster, ...args)).rejects.toThrow(/queues.yaml: Line 4, queue root/);
  await expect(succeed(cluster, "config", "apply", "none.yaml")).rejects.toThrow(
    /Cannot read the tenant file none.yaml/,
  );
  expect(await queuesOf(cluster)).toEqual(["a"]);
  await expect(connect({ ...cluster.options, partition: "other" })).rejects.toThrow(/has no partition "other"/);
});

test("a replica reloads its file, a removed queue drains, and a restart does not undo a newer file", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const flags = ["--config", cluster.write("queues.yaml", tenantFile("{ name: a }"))];
  const scheduler = await cluster.addScheduler({ flags });
  await cluster.addNode();
  const gate = journal(cluster);
  const job = startJob(cluster, { queue: "a" }, gate, 2);
  await gate.started();

  cluster.write("queues.yaml", "partitions: [");
  await scheduler.printed(/The tenant file in force stays.*Line 1/);
  cluster.write("queues.yaml", tenantFile("{ name: b }"));
  await eventually(() => queuesOf(cluster)).toEqual(["a", "b"]);
  await expect(connect({ ...cluster.options, queue: "a" })).rejects.toThrow(/root.a has been removed, and is draining/);
  gate.open();
  expect((await job.ended).stdout).toBe("[1,1]\n");
  await eventually(() => queuesOf(cluster)).toEqual(["b"]);

  await succeed(cluster, "config", "apply", cluster.write("newer.yaml", tenantFile("{ name: c }")));
  await scheduler.kill("SIGTERM");
  // Written again, as a mounted volume is at each start.
  cluster.write("queues.yaml", tenantFile("{ name: b }"));
  await (await cluster.addScheduler({ flags })).printed(/older than the tenant file in force/);
  expect(await queuesOf(cluster)).toEqual(["c"]);
});

test("a deployment runs in its queue, and can be removed after that has gone", async () => {
  const cluster = await startCluster();
  await succeed(
    cluster,
    "config",
    "apply",
    cluster.write("queues.yaml", tenantFile("{ name: a, maxapplications: 1 }")),
  );
  const deploy = (...flags) => succeed(cluster, "deploy", "test/tenants/tasks.ts", "--name", "d", ...flags);
  await expect(deploy()).rejects.toThrow(/is rejected: it names no queue/);
  await deploy("--queue", "a", "--user", "ann");
  const gate = journal(cluster);
  await succeed(cluster, "submit", "d", "polite", gate.path, "--key", "k");
  await gate.started();
  await succeed(cluster, "config", "apply", cluster.write("queues.yaml", tenantFile("{ name: b }")));
  expect(await cpusByQueue(cluster)).toEqual({ a: 1, b: 0 });
  gate.open();
  expect(JSON.parse(await succeed(cluster, "result", "k", "--wait")).value).toBe(1);
  await succeed(cluster, "deploy", "--name", "d", "--remove");
  await eventually(() => queuesOf(cluster)).toEqual(["b"]);
});

test("a node joins drained, and is opened, given a foreign allocation, resized and decommissioned", async () => {
  const cluster = await startCluster({ nodes: [{ name: "n", cpus: 4, flags: ["--drained"] }] });
  await drive(cluster);
  const gate = journal(cluster);
  const refs = range(4).map(() => polite.remote(gate.path));
  const node = async () => (await cluster.status()).nodes[0];
  await eventually(async () => (await cluster.status()).tasks.ready).toBe(4);
  await succeed(cluster, "foreign", "n", "postgres", "--cpus", "3");
  expect(await node()).toMatchObject({ state: "drained", tasks: 0, foreign: { postgres: { cpu: 3 } } });
  await succeed(cluster, "drain", "n", "--undo");
  expect(await node()).toMatchObject({ state: "alive", tasks: 1 });
  await succeed(cluster, "resize", "n", "--cpus", "5");
  expect(await node()).toMatchObject({ tasks: 2, resources: { cpu: { total: 5, used: 5 } } });
  await succeed(cluster, "drain", "n");
  await succeed(cluster, "foreign", "n", "postgres", "--remove");
  expect(await node()).toMatchObject({ state: "drained", tasks: 2, foreign: {} });
  await expect(succeed(cluster, "drain", "m")).rejects.toThrow(/No node is named "m"/);
  await expect(succeed(cluster, "resize", "n")).rejects.toThrow(/Give an amount/);

  await gate.started(2);
  await succeed(cluster, "decommission", "n");
  gate.open();
  expect((await cluster.nodes[0].ended).code).toBe(0);
  await cluster.addNode({ name: "n" });
  expect(await get(refs)).toEqual([1, 1, 1, 1]);
  await expectEmpty(cluster);
});
