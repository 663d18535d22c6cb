import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { schedule, unschedule } from "heddle";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call, serve } from "../http/support.js";
import { BullProducer, deploy } from "../producers/support.js";
import { TestCluster } from "../support/cluster.js";
import { json, listed, refusal, succeed } from "../support/commands.js";
import { scratchFile } from "../support/files.js";
import { ROOT } from "../support/processes.js";
import { project } from "../support/project.js";
import { drive } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { counting } from "./flows.js";

const cluster = new TestCluster();
let url, producer;

const post = async (path, body) => (await call(url, `POST /api/${path}`, { body })).json;
const answerTo = async (key) => JSON.parse((await cluster.heddle(["result", key, "--wait"]).ended).stdout);
const waiting = (name) =>
  until(async () => (await listed(cluster, "tasks")).rows.find((row) => row.name === name && row.state === "delayed"));

beforeAll(async () => {
  url = await serve(cluster);
  await Promise.all([cluster.addNode({ cpus: 2 }), deploy(cluster, "shop", `${ROOT}test/workflows/flows.ts`)]);
  producer = new BullProducer(cluster);
});
afterAll(async () => {
  await producer.close();
  await cluster.stop();
});

test("a run starts over HTTP, and gets messages from a broker, HTTP, a file and the command", async () => {
  const [deployment, key] = ["shop", "basket"];
  await post("submit", { deployment, key, task: "collecting", args: [5] });
  await producer.send({ deployment, key, send: "item", value: { $bigint: "1" }, id: "first" });
  await until(() => producer.answers.length > 0);
  await post("submit?wait=30s", { deployment, key, send: "item", value: "twice", id: "first" });
  await post("submit?wait=30s", { deployment, key, send: "item", value: 2 });
  expect(await post("send", { deployment, key, name: "item", value: 3 })).toEqual({ sent: true });
  await succeed(
    cluster,
    "submit",
    cluster.write("mail.json", JSON.stringify({ deployment, key, send: "item", value: 4 })),
    "--wait",
  );
  await succeed(cluster, "send", key, "item", "five words", "--deployment", deployment);
  expect((await answerTo(key)).value).toEqual([{ $bigint: "1" }, 2, 3, 4, "five words"]);
  expect(await cluster.heddle(["send", key, "item", "--deployment", deployment]).ended).toMatchObject({
    code: 1,
    stdout: 'The run of "basket" has ended.\n',
  });
  expect(await refusal(cluster, "send", key, "item", "{broken")).toContain("The value: ");
});

test("explain shows the steps of a producer's run, and the command that it waits for", async () => {
  const asked = producer.ask({ deployment: "shop", key: "o-17", task: "order", args: [scratchFile().path] });
  const { id } = await waiting("order");
  // It is also suspended while it waits for a slow label.
  await eventually(() => succeed(cluster, "explain", id)).toContain('It waits for the message "approved".');
  const text = await succeed(cluster, "explain", id);
  expect(text).toMatch(/step charge#1 +done[^]*call label#1 +called/);
  expect(text).toContain('heddle send "o-17" "approved" JSON --deployment shop');
  expect((await json(cluster, "explain", id)).run.key).toBe("o-17");
  await succeed(cluster, "send", "o-17", "approved", "true", "--deployment", "shop");
  expect(await asked).toMatchObject({ ok: true, value: { review: true } });
});

test("a schedule starts runs", async () => {
  await drive(cluster);
  const file = scratchFile();
  await schedule("ticks", { cron: "* * * * * *", overlap: "skip" }, counting, [file.path, 2]);
  expect((await file.written(4)).slice(0, 4)).toEqual(["0", "1", "0", "1"]);
  await unschedule("ticks");
});

test("a run keeps its version through deploys, and its retry goes on with the new one", async () => {
  const source = (version) => `
    import { receive, step, workflow } from "heddle";
    workflow("versioned", async () => {
      const first = await step("first", () => ${version});
      const mustFail = await receive("go");
      return [first, await step("last", () => (mustFail && ${version} === 1 ? JSON.parse("{") : ${version}))];
    });`;
  const file = join(project({ "flow.mjs": source(1) }).cwd, "flow.mjs");
  await deploy(cluster, "moving", file, "--keep", "1");
  const message = (key) => ({ deployment: "moving", key, task: "versioned" });
  for (const key of ["passes", "fails"]) await post("submit", message(key));
  await until(
    async () => (await listed(cluster, "tasks")).rows.filter(({ state }) => state === "delayed").length === 2,
  );
  writeFileSync(file, source(2));
  await deploy(cluster, "moving", file, "--keep", "1");

  for (const key of ["passes", "fails"])
    await post("send", { deployment: "moving", key, name: "go", value: key === "fails" });
  expect([await answerTo("passes"), await answerTo("fails")]).toMatchObject([{ value: [1, 1] }, { ok: false }]);
  expect((await post("submit?wait=30s", { ...message("fails"), retry: true })).value).toEqual([1, 2]);
  expect(await cluster.check()).toEqual([]);
});
