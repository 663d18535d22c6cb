// Clusters as earlier releases left them. An image is never made again: a new format gets a new one, and a migration.
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { connect, disconnect, get, getActor, getSweep, kv, lookup, unschedule } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "../../src/state/stored.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { call, serve } from "../http/support.js";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { scratchFile } from "../support/files.js";
import { npmRegistry } from "../support/registry.js";
import { until } from "../support/waiting.js";
import { restoreImage } from "./stored/image.js";
import { Counter, double } from "./stored/tasks.js";

async function open(format) {
  const image = JSON.parse(gunzipSync(readFileSync(new URL(`stored/format-${format}.json.gz`, import.meta.url))));
  const cluster = new TestCluster({ HEDDLE_CLUSTER: image.cluster });
  onTestFinished(() => disconnect().then(() => cluster.stop()));
  const blobs = await S3Blobs.open(cluster.settings.s3);
  await restoreImage(image, cluster.redis, blobs).finally(() => blobs.close());
  return { cluster, token: image.token };
}

const RELEASED_FORMATS = [1];

test.each(RELEASED_FORMATS)("a cluster of format %i opens whole, and its work runs to the end", async (format) => {
  const { cluster, token } = await open(format);
  expect(await cluster.check()).toEqual([]);
  const url = await serve(cluster);
  await cluster.addNode({ cpus: 2, flags: ["--resource", "later=2"] });
  await connect({ ...cluster.options, user: "ann", queue: "root.team" });
  const valueOf = async (name, options = {}) => get(await lookup(name, options));

  expect(await valueOf("small")).toEqual({ at: new Date(0), sizes: new Map([["a", 1n]]), bytes: Buffer.from("hi") });
  expect(await valueOf("large")).toEqual(new Uint8Array(110_000).fill(7));
  expect(await kv.get("setting")).toEqual([1, "two"]);
  expect([await valueOf("finished"), await valueOf("waiting")]).toEqual([8, 2]);
  expect(await valueOf("unfinished")).toEqual([110_000, "naïve words"]);
  expect(await valueOf("graph", { deployment: "sums" })).toBe(20);
  expect((await double.submit([4], { key: "finished" })).id).toBe((await lookup("finished")).id);
  const tasks = { a: { task: "double-later", args: [5] }, b: { task: "double", args: [{ $task: "a" }] } };
  const again = scratchFile().path + ".json";
  writeFileSync(again, JSON.stringify({ deployment: "sums", key: "graph", tasks, result: "b" }));
  expect(JSON.parse(await succeed(cluster, "submit", again, "--wait"))).toEqual({
    key: "graph",
    ok: true,
    value: 20,
  });
  expect(JSON.parse(await succeed(cluster, "submit", "sums", "double", "21", "--wait")).value).toBe(42);
  expect(await get((await getActor(Counter, "hits")).add.remote(2))).toBe(42);

  await (await getSweep("visit")).wait();
  expect(await kv.get("host/db")).toBe(true);
  for (let tick = 0; tick < 2; tick++) await until(() => kv.delete("ticked"));
  await unschedule("ticks");

  const { queues } = (await call(url, "GET /api/status", { token })).json;
  expect(queues.find(({ path }) => path === "root.team")).toMatchObject({ guaranteed: { cpu: 1 }, max: { cpu: 3 } });
  expect(await cluster.check()).toEqual([]);
});

// stored/in-flight.ts has its code, and says where each task was.
test("work that was in flight in format 1 ends, and its nodes' queues are gone", { timeout: 90_000 }, async () => {
  const { cluster } = await open("1-in-flight");
  const { redis, name } = cluster;
  const orders = async () => (await cluster.keys()).filter((key) => /:node-default\.|:outbox$/.test(key));
  expect(await orders()).not.toEqual([]);
  await cluster.addScheduler();
  await cluster.addNode({ name: "new", cpus: 2 });
  await connect(cluster.options);
  await kv.set("open", true);
  const results = await Promise.all(["reported", "ordered", "parent"].map(async (key) => get(await lookup(key))));
  expect(results).toEqual(["old", "new", ["new", "new"]]);
  expect(await redis.hget(`${name}:cluster`, "format")).toBe(`${FORMAT_VERSION}`);
  expect([await orders(), await cluster.check()]).toEqual([[], []]);
});

test("a deployment of format 1 keeps its variables, its files and its packages", async () => {
  const { cluster } = await open("1-environment");
  const manifest = (name, more = {}) => JSON.stringify({ name, version: "1.0.0", ...more });
  const npm = await npmRegistry({
    "quiet@1.0.0": { "package.json": manifest("quiet"), "index.js": "module.exports = (text) => text.toLowerCase();" },
    "shout@1.0.0": {
      "package.json": manifest("shout", { type: "module", exports: { import: "./index.js" } }),
      "index.js": "export default (text) => text.toUpperCase();",
    },
  });
  await cluster.addScheduler();
  await cluster.addNode({ env: { ...npm, NODE_KEY: "sesame" } });
  expect(JSON.parse(await succeed(cluster, "submit", "app", "greet", "--wait")).value).toEqual(["hello", "WORLD", 6]);
});
