import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { startServices } from "../../src/cluster/services/index.js";
import { BARE_ENV } from "../support/processes.js";

/** Starts the services with `server` in place of Redis, and with whatever servers `env` names. */
export async function provideWith(project, server, env = {}) {
  const bin = claimFolder(undefined, "bin");
  symlinkSync(server, join(bin.path, "redis-server"));
  console.error(execFileSync(server, ["--version"], { encoding: "utf8" }).trim());
  const PATH = `${bin.path}:${BARE_ENV.PATH}`;
  const services = await startServices({ env: { ...BARE_ENV, ...env, PATH, HEDDLE_CONTAINERS: "off" } });
  project.provide("services", services.env);
  return () => services.stop().then(() => bin.release());
}
