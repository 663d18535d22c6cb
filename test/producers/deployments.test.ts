import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { listed, outputOf, succeed } from "../support/commands.js";
import { until } from "../support/waiting.js";
import { BullProducer, deploy, rows, TASKS } from "./support.js";

let cluster;
let producer;

beforeAll(async () => {
  cluster = await TestCluster.start();
  producer = new BullProducer(cluster);
});

afterAll(async () => {
  await producer.close();
  await cluster.stop();
});

const versionSaying = (word) =>
  cluster.write(
    "versioned.ts",
    `import { existsSync } from "node:fs";
     import { main, task } from "heddle";
     task("say", async (gate?: string) => {
       while (gate && !existsSync(gate)) await new Promise((resolve) => setTimeout(resolve, 20));
       return "${word}";
     }, { cpu: 0.1 });
     main(() => { throw new Error("main must not run"); });`,
  );

test("versions: work in flight keeps its code, a message may pin one, and unused ones are freed", async () => {
  const say = async (more = {}) => (await producer.ask({ deployment: "app", task: "say", ttl: 0, ...more })).value;
  const gate = join(cluster.dir, "gate");
  const one = await deploy(cluster, "app", versionSaying("one"));
  expect(await deploy(cluster, "app", versionSaying("one"))).toBe(one);
  const running = say({ args: [gate] });
  const queued = say({ args: [gate], options: { delay: "1s" } });
  await until(async () => (await rows(cluster, "tasks")) === 2);

  const two = await deploy(cluster, "app", versionSaying("two"), "--keep", "1");
  const three = await deploy(cluster, "app", versionSaying("three"));
  expect([await say(), await say({ version: two.slice(0, 12) })]).toEqual(["three", "two"]);
  expect((await listed(cluster, "deployments"))[0].versions.map(({ version }) => version)).toEqual([three, two]);
  // Each has a manifest and a layer.
  await until(async () => (await rows(cluster, "code")) === 6);
  writeFileSync(gate, "");
  expect([await running, await queued]).toEqual(["one", "one"]);
  await until(async () => (await rows(cluster, "code")) === 4 && (await cluster.blobs()).length === 4);

  expect(await succeed(cluster, "deploy", "--name", "app", "--rollback")).toContain(two.slice(0, 12));
  expect(await say()).toBe("two");
  await succeed(cluster, "deploy", "--name", "app", "--rollback", three.slice(0, 8));
  expect(await say()).toBe("three");
});

test("removing a deployment finishes its work, and after ttl nothing is left", async () => {
  const gate = join(cluster.dir, "last-gate");
  await deploy(cluster, "gone");
  const tasks = { size: { task: "gated", args: [gate, 300_000] }, big: { task: "bytes", args: [{ $task: "size" }] } };
  const last = producer.ask({ deployment: "gone", tasks, ttl: "3s" });
  await until(async () => (await rows(cluster, "tasks")) === 2);
  for (const { name } of await listed(cluster, "deployments"))
    await succeed(cluster, "deploy", "--name", name, "--remove");
  writeFileSync(gate, "");
  expect(await last).toMatchObject({ ok: true, size: 300_000 });
  expect((await producer.ask({ deployment: "gone", task: "add" })).error.message).toMatch(/no deployment "gone"/);

  const tables = ["tickets", "answers", "objects", "tasks", "code", "jobs", "deployments", "trash"];
  await until(async () =>
    (await Promise.all(tables.map((table) => rows(cluster, table)))).every((count) => count === 0),
  );
  expect([await cluster.blobs(), await cluster.check()]).toEqual([[], []]);
});

test("a deployment runs in its own partition and tenant queue", async () => {
  await cluster.addNode({ flags: ["--partition", "east"] });
  await deploy(cluster, "eastern", TASKS, "--partition", "east", "--queue", "ML.batch");
  await deploy(cluster, "eastern");
  expect(await listed(cluster, "deployments")).toMatchObject([
    { name: "eastern", partition: "east", queue: "root.ml.batch" },
  ]);
  expect((await producer.ask({ deployment: "eastern", task: "add", args: [1, 2] })).value).toBe(3);
  const moved = await cluster.heddle(["deploy", TASKS, "--name", "eastern", "--partition", "default"]).ended;
  expect(moved).toMatchObject({ code: 1, stderr: expect.stringContaining(`is in partition "east"`) });
});

test("a dry run shows the tasks and needs no cluster", async () => {
  const printed = await outputOf(
    cluster.heddle(["deploy", TASKS, "--name", "dry", "--dry-run"], {
      env: { HEDDLE_REDIS_URL: "" },
    }),
  );
  expect(printed).toMatch(/^Would deploy dry, version [0-9a-f]{12} .*: echo, add, pair/);
});

test.each([
  [() => ["nothing.ts"], /There is no file nothing.ts/],
  [() => [cluster.write("empty.ts", "export {};")], /declares no task/],
  [() => [cluster.write("broken.ts", "\nconst = 1;")], /broken.ts:2:/],
  [() => [cluster.write("throws.ts", "throw new Error('no database');")], /throws on import: no database/],
  [() => ["--rollback"], /There is no deployment "bad"/],
  [() => [TASKS, "--remove"], /Give one of/],
])("a bad deploy gets one sentence: %#", async (args, sentence) => {
  const { code, stderr } = await cluster.heddle(["deploy", ...args(), "--name", "bad"]).ended;
  expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(sentence)]]);
});
