// Clusters as earlier releases left them. An image is never made again: a new format gets a new one, and a migration.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { connect, disconnect, get, kv, lookup } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "../../src/state/stored.js";
import { PartitionKeys } from "../../src/store/keys.js";
import { migrate } from "../../src/store/migration.js";
import { createRedis } from "../../src/store/redis.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { TestCluster } from "../support/cluster.js";
import { outputOf, succeed } from "../support/commands.js";
import { fill } from "../support/files.js";
import { project } from "../support/project.js";
import { npmRegistry } from "../support/registry.js";
import { restoreImage } from "./stored/image.js";
import { expectWhole } from "./stored/whole.js";

const RESUMED = `${JSON.stringify({ approval: ["charged", true], inTurn: [1, 2], cached: true, large: 110_000 })}\n`;
const fileOf = (name) => readFileSync(new URL(`stored/${name}`, import.meta.url));
const read = (format) => JSON.parse(gunzipSync(fileOf(`format-${format}.json.gz`)));
const projectWith = (name) => project({ [name]: fileOf(name), "tasks-2.ts": fileOf("tasks-2.ts") });

async function open(format) {
  const image = read(format);
  const cluster = new TestCluster({ HEDDLE_CLUSTER: image.cluster });
  onTestFinished(() => disconnect().then(() => cluster.stop()));
  const blobs = await S3Blobs.open(cluster.settings.s3);
  await restoreImage(image, cluster.redis, blobs).finally(() => blobs.close());
  return { cluster, token: image.token };
}

test("a cluster of format 1 opens whole, and its work runs to the end", async () => {
  const { cluster, token } = await open(1);
  await expectWhole(cluster, token);
});

test("so does one of format 2, with its workflow, its cache and a deployment that spans partitions", async () => {
  const { cluster, token } = await open(2);
  await expectWhole(cluster, token);
  const spread = await Promise.all(["one", "two"].map((key) => lookup(key, { deployment: "wide" })));
  expect(await get(spread)).toEqual([2, 2]);
  await disconnect();
  expect(await outputOf(projectWith("resume.ts").heddle(["run", "resume.ts"], cluster.env))).toBe(RESUMED);
});

test("an embedded cluster's folder of format 2 opens whole, and its work runs to the end", async () => {
  const folder = projectWith("resume.ts");
  fill(
    folder.cwd,
    Object.fromEntries(Object.entries(read("2-embedded")).map(([path, text]) => [path, Buffer.from(text, "base64")])),
  );
  expect(await outputOf(folder.heddle(["run", "resume.ts"], { HEDDLE_PERSIST: "kept" }))).toBe(RESUMED);
});

test("a migration that is cut short at any command can be run again", async () => {
  const { cluster } = await open("1-in-flight");
  const { redis, name } = cluster;
  let cuts = 0;
  for (let isDone = false; !isDone; cuts++) {
    let left = cuts;
    const dying = createRedis(cluster.settings.redisUrl, "patient");
    const send = dying.sendCommand.bind(dying);
    dying.sendCommand = (command) => {
      if (/^(eval|del)/.test(command.name) && left-- === 0) dying.disconnect();
      return left < 0 ? (command.reject(new Error("killed")), command.promise) : send(command);
    };
    isDone = await migrate(dying, new PartitionKeys(name, "default")).then(
      () => true,
      () => false,
    );
    dying.disconnect();
    expect(await redis.hget(`${name}:{default}:meta`, "format")).toBe(isDone ? `${FORMAT_VERSION}` : null);
    expect(await cluster.check()).toEqual([]);
  }
  expect(cuts).toBeGreaterThan(3);
  expect((await cluster.keys()).filter((key) => /:node-default\.|:outbox$/.test(key))).toEqual([]);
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
