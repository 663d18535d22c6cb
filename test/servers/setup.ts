import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { startServices } from "../../src/cluster/services/index.js";
import { BARE_ENV } from "../support/processes.js";
import { startRedisCluster } from "../support/redis-cluster.js";

/** Starts the services with `server` in place of Redis, as one or as a cluster, and with whatever servers `env` names. */
export async function provideWith(project, server, { env = {}, isCluster = false } = {}) {
  const bin = claimFolder(undefined, "bin");
  symlinkSync(server, join(bin.path, "redis-server"));
  console.error(execFileSync(server, ["--version"], { encoding: "utf8" }).trim());
  const own = { ...BARE_ENV, ...env, PATH: `${bin.path}:${BARE_ENV.PATH}`, HEDDLE_CONTAINERS: "off" };
  const shards = isCluster ? await startRedisCluster({ env: own }) : undefined;
  const services = await startServices({ env: { ...own, ...shards?.env } });
  project.provide("services", services.env);
  return () => Promise.all([services.stop(), shards?.stop()]).then(() => bin.release());
}
