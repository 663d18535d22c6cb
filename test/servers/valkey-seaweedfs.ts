import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { freePort } from "../../src/cluster/services/ports.js";
import { Supervised } from "../../src/cluster/services/supervised.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { describeBytes } from "../../src/support/blobs.js";
import { readSettings } from "../../src/config/settings.js";
import { until } from "../support/rig.js";
import { provide } from "../support/conda.js";
import { BARE_ENV } from "../support/processes.js";
import { provideWith } from "./setup.js";

async function startSeaweed(folder) {
  const file = await provide("weed", ["seaweedfs"]);
  console.error(`SeaweedFS ${execFileSync(file, ["version"], { encoding: "utf8", stdio: "pipe" }).split("\n")[0]}`);
  const ports = {};
  for (const part of ["master", "volume", "filer", "s3"])
    for (const kind of ["port", "port.grpc"]) ports[`${part}.${kind}`] = await freePort();
  const args = [
    // Its log files would stay in /tmp.
    "-logtostderr",
    ...["server", "-s3", `-dir=${folder}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"],
    ...["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1024", "-volume.max=100"],
    ...Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`),
  ];
  const env = {
    HEDDLE_S3_ENDPOINT: `http://127.0.0.1:${ports["s3.port"]}`,
    HEDDLE_S3_BUCKET: "heddle",
    AWS_ACCESS_KEY_ID: "heddle",
    AWS_SECRET_ACCESS_KEY: randomBytes(12).toString("hex"),
  };
  const server = new Supervised({ file, args, env: { ...BARE_ENV, ...env } }, join(folder, "log"), folder);
  const { s3 } = readSettings({ ...env, HEDDLE_REDIS_URL: "redis://127.0.0.1" });
  const bytes = Buffer.from("ready");
  const stores = async () => {
    const store = await S3Blobs.open(s3);
    await store.put(describeBytes("ready", bytes), bytes).finally(() => store.close());
    return true;
  };
  await until("SeaweedFS", () => !server.running || stores().catch(() => false));
  if (!server.running) throw new Error(`SeaweedFS did not start: ${server.output()}`);
  // Its sockets are in /tmp, whatever TMPDIR says, and it does not remove them.
  const own = new RegExp(`^seaweedfs-.*-(${Object.values(ports).join("|")})\\.sock$`);
  const stop = async () => {
    await server.stop();
    for (const name of readdirSync("/tmp")) if (own.test(name)) rmSync(join("/tmp", name));
  };
  return { env, stop };
}

export default async function setup(project) {
  const folder = claimFolder(undefined, "seaweedfs");
  const seaweed = await startSeaweed(folder.path);
  const stop = await provideWith(project, await provide("valkey-server"), { env: seaweed.env });
  return () => Promise.all([stop(), seaweed.stop()]).then(() => folder.release());
}
