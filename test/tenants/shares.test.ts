import { connect, disconnect, get, history, status } from "heddle";
import { expect, onTestFinished, test, vi } from "vitest";
import { succeed } from "../support/commands.js";
import { folderWith } from "../support/files.js";
import { drive, expectEmpty, journal, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { cpusByQueue, startJob, tenantFile } from "./support.js";
import { nest, polite } from "./tasks.js";

const guaranteed = (name, cpus) =>
  `{ name: ${name}, resources: { guaranteed: { vcore: ${cpus} } }, properties: { preemption.delay: 500ms } }`;

async function clusterWith(file, options) {
  const cluster = await startCluster(options);
  await succeed(cluster, "config", "apply", cluster.write("queues.yaml", file));
  return cluster;
}

test("a queue under its guarantee preempts just that, uncharged, and the shares outlast a failover", async () => {
  const cluster = await clusterWith(tenantFile([guaranteed("a", 2), guaranteed("b", 2)]), {
    schedulers: 2,
    nodes: [{ cpus: 4 }],
  });
  const [a, b] = [journal(cluster), journal(cluster)];
  const first = startJob(cluster, { queue: "a" }, a, 4);
  await a.started(4);
  const second = startJob(cluster, { queue: "b" }, b, 4);
  await b.started(2);
  await (await cluster.holder()).kill("SIGTERM");
  expect(await cpusByQueue(cluster)).toEqual({ a: 2, b: 2 });
  expect(await succeed(cluster, "status")).toMatch(/root\.a +default +configured +1 +cpu 2 +cpu 2/);
  expect(await cluster.check()).toEqual([]);

  b.open();
  expect((await second.ended).stdout).toBe("[1,1,1,1]\n");
  a.open();
  expect((await first.ended).stdout).toBe("[1,1,2,2]\n");
  expect(a.runs().flatMap(({ stopped }) => stopped ?? [])).toEqual(Array(2).fill('Task "polite" was preempted.'));
  await expectEmpty(cluster);
});

test("under a max of one CPU, nested gets finish and never compute at once", async () => {
  const folder = folderWith({ "queues.yaml": tenantFile("{ name: small, resources: { max: { vcore: 1 } } }") });
  vi.stubEnv("HEDDLE_CONFIG", `${folder}/queues.yaml`);
  onTestFinished(() => (vi.unstubAllEnvs(), disconnect()));
  await connect({ embedded: true, cpus: 2, queue: "small" });
  const spans = (await get([nest.remote(3), nest.remote(3)])).flat().sort(([a], [b]) => Number(a - b));
  expect(spans).toHaveLength(16);
  expect(spans.filter(([start], index) => index > 0 && start < spans[index - 1][1])).toEqual([]);
});

test("jobs are placed by the rules, wait under maxapplications, or are told why not", async () => {
  const rules =
    "placementrules: [{ name: provided }, { name: user, create: true, parent: { name: fixed, value: people } }]";
  const queues =
    '[{ name: root, queues: [{ name: people, parent: true, submitacl: " staff", childtemplate: { maxapplications: 1 } }] }]';
  const cluster = await clusterWith(`partitions:\n  - name: default\n    ${rules}\n    queues: ${queues}\n`);
  const [gate, ann] = [journal(cluster), { user: "Ann.Lee", groups: ["staff"] }];
  await expect(connect({ ...cluster.options, user: "bob", queue: "ml" })).rejects.toThrow(
    /user "bob" is rejected: by the rule "provided", there is no queue root.ml; .* no submitacl or adminacl of root.people/,
  );
  await drive(cluster, ann);
  const second = startJob(cluster, { ...ann, name: "second" }, gate, 1);
  await second.printed(/"second" is waiting: queue root.people.ann_dot_lee runs 1 already/);
  expect((await status()).jobs.map(({ state }) => state)).toEqual(["running", "waiting"]);
  expect((await history("jobs"))[0]).toMatchObject({ type: "rejected", user: "bob" });
  gate.open();
  await disconnect();
  expect((await second.ended).code).toBe(0);
  await eventually(() => cpusByQueue(cluster)).toEqual({ people: 0 });
});

test("a gang that does not fit fails if it is hard, and goes on if it is soft", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }] });
  const gate = journal(cluster);
  const gang = (members, style) => ({ gang: { members, resources: { cpu: 1 }, timeout: "500ms", style } });
  gate.open();
  const [hard, soft] = await Promise.all(
    ["hard", "soft"].map((style) => startJob(cluster, gang(3, style), gate, 1).ended),
  );
  expect([hard.code, hard.stderr]).toEqual([1, expect.stringMatching(/3 of cpu=1, was not placed in 500 ms/)]);
  expect([soft.code, soft.stderr]).toEqual([0, expect.stringMatching(/goes on as an ordinary job/)]);

  await drive(cluster, { gang: { members: 2 } });
  const used = async () => (await status()).nodes[0].resources.cpu.used;
  expect(await used()).toBe(2);
  await get(polite.remote(gate.path));
  expect(await used()).toBe(1);
  await expectEmpty(cluster);
});
