// Writes the images of today's format, once, when that format is released: npx tsx test/promises/stored/make.ts
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { FORMAT_VERSION } from "../../../src/state/stored.js";
import { S3Blobs } from "../../../src/store/s3/blobs.js";
import { Command, Rig } from "../../support/rig.js";
import { FILES, fillCluster } from "./filling.js";
import { takeImage } from "./image.js";

const here = import.meta.dirname;
// A version has the package.json above its modules, which should not be this one.
const project = mkdtempSync(join(tmpdir(), "project-"));
for (const name of [...FILES, "tasks-2.ts", "fill-2.ts"]) cpSync(join(here, name), join(project, name));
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

function save(name, image) {
  writeFileSync(join(here, `${name}.json.gz`), gzipSync(JSON.stringify(image)), { flag: "wx" });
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
  const east = await rig.daemon(["node", "--name", "old-east", "--partition", "east", "--cpus", "1", "--dir", rig.dir]);
  const token = await fillCluster(heddle, project);
  await heddle("run", "fill-2.ts");
  await heddle("deploy", "tasks.ts", "--name", "wide", "--queue", "root.team", "--partition", "default,east");
  for (const key of ["one", "two"])
    await heddle("submit", "wide", "double", "1", "--key", key, "--ttl", "36500d", "--wait");
  await Promise.all([node, east].map((each) => each.kill("SIGTERM")));
  await replica.kill("SIGTERM");
  save(env.HEDDLE_CLUSTER, { ...(await takeImage(rig.client, await readBlobs(), env.HEDDLE_CLUSTER)), token });

  assert.equal(await new Command(["run", "fill-2.ts"], { HEDDLE_PERSIST: "kept" }).ended, 0);
  const kept = readdirSync("kept", { recursive: true }).map((name) => join("kept", name));
  const files = kept.filter((path) => statSync(path).isFile() && !path.endsWith("lock"));
  save(`${env.HEDDLE_CLUSTER}-embedded`, Object.fromEntries(files.map((path) => [path, readFileSync(path, "base64")])));
} finally {
  store.close();
  await rig.stop();
  rmSync(project, { recursive: true });
}
