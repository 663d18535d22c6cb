import { writeFileSync } from "node:fs";
import {
  cancel,
  CancelledError,
  connect,
  disconnect,
  follow,
  get,
  inspect,
  lookup,
  put,
  Ref,
  send,
  wait,
} from "heddle";
import { afterAll, beforeAll, expect, test } from "vitest";
import { placeOfKey } from "../../src/features/producers/spanning.js";
import { askLeader } from "../../src/store/ask.js";
import { PartitionKeys } from "../../src/store/keys.js";
import { call, serve } from "../http/support.js";
import { json, listed, outputOf, refusal, succeed } from "../support/commands.js";
import { project } from "../support/project.js";
import { ROOT } from "../support/processes.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { uses } from "./fixtures/spanning.js";
import { AmqpProducer, BullProducer, deploy } from "./support.js";

const FILE = `${ROOT}test/producers/fixtures/spanning.ts`;
const PARTITIONS = ["default", "east"];
const nodes = PARTITIONS.map((name) => ({ name, flags: ["--partition", name] }));
const cluster = sharedCluster({ amqp: true, nodes, env: { HEDDLE_RUN_BUDGET: "1GiB" } });
/** A key for each partition, in their order. */
const keysLike = (stem) =>
  PARTITIONS.map((name) =>
    range(64)
      .map((n) => `${stem}-${n}`)
      .find((key) => placeOfKey(PARTITIONS, key) === name),
  );
let amqp, bullmq, url;

beforeAll(async () => {
  [amqp, bullmq] = [new AmqpProducer(cluster), new BullProducer(cluster)];
  [url] = await Promise.all([
    serve(cluster),
    deploy(cluster, "wide", FILE, "--partition", "east,default"),
    connect(cluster.options),
  ]);
});
afterAll(() => Promise.all([amqp.close(), bullmq.close(), disconnect()]));

test("each key runs once, in one partition, whichever way it comes", async () => {
  const messages = range(20).map((n) => ({ deployment: "wide", task: "where", key: `once-${n}` }));
  const overHttp = async (body) => (await call(url, "POST /api/submit?wait=60s", { body })).json;
  const ways = [(message) => amqp.ask(message), (message) => bullmq.ask(message), overHttp];
  const answers = await Promise.all(ways.map((ask) => Promise.all(messages.map(ask))));
  const places = messages.map(({ key }) => placeOfKey(PARTITIONS, key));
  expect(answers.map((each) => each.map(({ value }) => value))).toEqual([places, places, places]);
  expect(new Set(places).size).toBe(2);
  await eventually(async () => (await call(url, "GET /api/runs?key=once-")).json.rows).toHaveLength(20);
});

test("lookup, follow, the commands and HTTP find a key in any partition", async () => {
  const keys = keysLike("found");
  for (const key of keys) await bullmq.ask({ deployment: "wide", task: "where", key });
  const refs = await Promise.all(keys.map((key) => lookup(key, { deployment: "wide" })));
  expect(await get(refs)).toEqual(PARTITIONS);
  expect((await inspect(refs[1])).state).toBe("done");
  expect((await follow(keys[1], { deployment: "wide" }).next()).value.value).toBe("begun");
  await expect(wait(refs)).rejects.toThrow(/in another partition/);
  expect(await lookup(keysLike("unknown")[1], { deployment: "wide" })).toBeUndefined();
  expect((await json(cluster, "result", keys[1])).value).toBe("east");
  expect((await call(url, `GET /api/results/wide/${keys[1]}`)).json.value).toBe("east");
});

test("a message reaches a workflow in any partition", async () => {
  const senders = {
    sdk: (key) => send(key, "approved", key, { deployment: "wide" }),
    command: (key) => succeed(cluster, "send", key, "approved", key, "--deployment", "wide"),
    broker: (key) => amqp.send({ deployment: "wide", key, send: "approved", value: key }, { replyTo: undefined }),
  };
  for (const [way, approve] of Object.entries(senders))
    for (const key of keysLike(way)) {
      const answer = bullmq.ask({ deployment: "wide", task: "approval", key });
      await until(() => lookup(key, { deployment: "wide" }));
      await approve(key);
      expect((await answer).value).toBe(key);
    }
  expect((await bullmq.ask({ deployment: "wide", task: "parent" })).value).toBe("by its parent");
});

test("a program cancels keys in several partitions", async () => {
  const keys = keysLike("cancelled");
  for (const key of keys) await bullmq.send({ deployment: "wide", task: "approval", key });
  const refs = await Promise.all(keys.map((key) => until(() => lookup(key, { deployment: "wide" }))));
  cancel(refs);
  for (const ref of refs) await expect(get(ref)).rejects.toThrow(CancelledError);
});

test("a partition without credit holds up none of the other's messages", async () => {
  const folder = project({ "h.ts": `import { task } from "heddle"; task("h", () => 1);` });
  await outputOf(folder.heddle(["deploy", "h.ts", "--name", "held", "--partition", "default,east"], cluster.env));
  await succeed(cluster, "pause", "held");
  const keys = range(200).map((n) => `held-${n}`);
  for (const key of keys) await bullmq.send({ deployment: "held", task: "h", key });
  await eventually(() => bullmq.queue.getJobCountByTypes("waiting", "active")).toBe(0);
  const question = { op: "pause", deployment: "held", isPaused: false };
  await askLeader(cluster.redis, new PartitionKeys(cluster.name, "east"), (address) => ({
    kind: "question",
    address,
    grants: null,
    question,
  }));
  const answered = () => bullmq.answers.flatMap(({ key }) => (key.startsWith("held-") ? [key] : [])).sort();
  await eventually(answered).toEqual(keys.filter((key) => placeOfKey(PARTITIONS, key) === "east").sort());
});

test.each([
  [{ task: "where", options: { target: "db" } }, "a target's limits"],
  [{ task: "where", options: { debounce: { key: "k", wait: "1s" } } }, 'the option "debounce"'],
  [{ task: "uses", args: ["target"] }, "a target's limits"],
  [{ task: "uses", args: ["serial"] }, 'the option "serial"'],
  [{ task: "uses", args: ["kv"] }, "kv"],
  [{ task: "uses", args: ["submit"] }, "submit()"],
  [{ task: "uses", args: ["actor"] }, "named actors"],
  [{ task: "uses", args: ["send"] }, "send() to a key"],
])("%j is refused by name", async (message, use) => {
  const { error } = await bullmq.ask({ deployment: "wide", ...message });
  expect(error.message).toContain(`"wide" spans partitions, which share nothing, so it cannot use ${use}`);
});

test("a task cannot reach a key in another partition", async () => {
  await expect(get(uses.remote("lookup"))).rejects.toThrow(/"elsewhere" is not in partition "default"/);
  expect(placeOfKey(PARTITIONS, "one")).toBe("east");
  await expect(get(uses.remote("send"))).rejects.toThrow(
    /key "one" of deployment "wide" is not in partition "default"/,
  );
});

test("a task that declares a target is refused when it is deployed, and nothing changes", async () => {
  const folder = project({ "db.ts": `import { task } from "heddle"; task("write", () => 1, { target: "db" });` });
  const { stderr } = await folder.heddle(
    ["deploy", "db.ts", "--name", "db", "--partition", "default,east"],
    cluster.env,
  ).ended;
  expect(stderr).toContain(`cannot use a target's limits, as task "write" does`);
  expect(await refusal(cluster, "deploy", "--name", "db", "--remove")).toContain("There is no deployment");
});

test("a deploy, a pause, a rollback and a removal reach all its partitions", async () => {
  const folder = project({ "v.ts": `import { task } from "heddle"; task("v", () => 1);` });
  const run = async (...flags) =>
    (await folder.heddle(["deploy", "v.ts", "--name", "v", ...flags], cluster.env).ended).stderr;
  const values = () =>
    Promise.all(
      keysLike(`v${Math.random()}`).map(async (key) => (await bullmq.ask({ deployment: "v", task: "v", key })).value),
    );
  const rows = async () => (await listed(cluster, "deployments")).filter(({ name }) => name === "v");
  expect(await run("--partition", "default,east")).toBe("");
  writeFileSync(`${folder.cwd}/v.ts`, `import { task } from "heddle"; task("v", () => 2);`);
  expect([await run(), await values()]).toEqual(["", [2, 2]]);
  expect(await run("--partition", "east")).toContain('in partition "default", "east": remove it first');
  await succeed(cluster, "deploy", "--name", "v", "--rollback");
  expect(await values()).toEqual([1, 1]);
  // As if a rollback had been cut short after its first partition.
  expect(await run()).toBe("");
  await Ref.stateOf(put(0)).owner.ask({ op: "rollback", name: "v", version: null });
  expect(await values()).toEqual([1, 2]);
  await succeed(cluster, "deploy", "--name", "v", "--rollback");
  expect(await values()).toEqual([1, 1]);
  await succeed(cluster, "pause", "v");
  expect((await rows()).map(({ isPaused }) => isPaused)).toEqual([true, true]);
  await succeed(cluster, "deploy", "--name", "v", "--remove");
  expect(await rows()).toEqual([]);
});
