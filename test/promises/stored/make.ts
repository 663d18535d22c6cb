// Writes the image of today's format, once, when that format is released: npx tsx test/promises/stored/make.ts
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { FORMAT_VERSION } from "../../../src/state/stored.js";
import { S3Blobs } from "../../../src/store/s3/blobs.js";
import { Rig, until } from "../../support/rig.js";
import { takeImage } from "./image.js";

const here = import.meta.dirname;
// A version has the package.json above its modules, which should not be this one.
const project = mkdtempSync(join(tmpdir(), "project-"));
for (const name of ["tasks.ts", "fill.ts", "queues.yaml"]) cpSync(join(here, name), join(project, name));
process.chdir(project);

const rig = await Rig.start();
const store = await S3Blobs.open(rig.settings.s3);
const env = { HEDDLE_CLUSTER: `format-${FORMAT_VERSION}` };
Object.assign(rig.env, env);

async function heddle(...args) {
  const command = rig.heddle(args);
  assert.equal(await command.ended, 0, command.stderr.join("\n"));
  return command.stdout.join("\n");
}

async function readBlobs() {
  const blobs = new Map();
  for await (const page of store.list(`${env.HEDDLE_CLUSTER}/`)) {
    for (const { key } of page) {
      await store.external.download(`s3://${rig.settings.s3.bucket}/${key}`, "blob");
      blobs.set(key, readFileSync("blob"));
    }
  }
  return blobs;
}

try {
  const replica = await rig.daemon(["scheduler"]);
  const node = await rig.daemon(["node", "--name", "old", "--cpus", "1", "--memory", "1Gi", "--dir", rig.dir]);
  await heddle("config", "apply", "queues.yaml");
  await heddle("deploy", "tasks.ts", "--name", "sums", "--queue", "root.team");
  await heddle("run", "fill.ts");
  const tasks = { a: { task: "double-later", args: [5] }, b: { task: "double", args: [{ $task: "a" }] } };
  writeFileSync("graph.json", JSON.stringify({ deployment: "sums", key: "graph", ttl: "36500d", tasks, result: "b" }));
  await heddle("submit", "graph.json");
  await until("the graph", async () => JSON.parse(await heddle("status", "--json")).tasks.waiting > 0);
  const token = await heddle("token", "create", "--user", "ann", "--role", "view");
  await node.kill("SIGTERM");
  await replica.kill("SIGTERM");
  const image = { ...(await takeImage(rig.client, await readBlobs(), env.HEDDLE_CLUSTER)), token };
  writeFileSync(join(here, `${env.HEDDLE_CLUSTER}.json.gz`), gzipSync(JSON.stringify(image)), { flag: "wx" });
} finally {
  store.close();
  await rig.stop();
  rmSync(project, { recursive: true });
}
