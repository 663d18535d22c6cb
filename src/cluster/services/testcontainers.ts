// Only `heddle up` needs testcontainers, and only with a container runtime. So it is installed when that first happens.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type * as Testcontainers from "testcontainers";
import { codeOf } from "../../protocol/errors.js";
import { installPackages, installTimeout, npmEnvironment } from "../../support/npm.js";
import { packageFile } from "../../support/package.js";
import { cacheFolder } from "./conda.js";
import type { LaunchOptions } from "./types.js";

const PROBE_TIMEOUT_MS = 3_000;

async function mayHaveRuntime({ env = process.env }: LaunchOptions): Promise<boolean> {
  if (env.DOCKER_HOST || existsSync("/var/run/docker.sock")) return true;
  const asked = promisify(execFile)("docker", ["version"], { env, timeout: PROBE_TIMEOUT_MS });
  return asked.then(
    () => true,
    () => false,
  );
}

async function install({ env = process.env, onProgress }: LaunchOptions): Promise<typeof Testcontainers> {
  const { devDependencies } = JSON.parse(readFileSync(packageFile("package.json"), "utf8"));
  const { testcontainers } = devDependencies as { testcontainers: string };
  const folder = join(cacheFolder(env), `testcontainers-${testcontainers.replace(/^\D+/, "")}`);
  if (!existsSync(folder)) {
    onProgress?.(`Installing testcontainers from npm into ${folder}`);
    mkdirSync(dirname(folder), { recursive: true });
    const fresh = mkdtempSync(`${folder}-`);
    try {
      await installPackages(
        fresh,
        { packages: { testcontainers } },
        { env: npmEnvironment(env), timeout: installTimeout(env) },
      );
      // Another process may have been quicker.
      if (!existsSync(folder)) renameSync(fresh, folder);
    } finally {
      rmSync(fresh, { recursive: true, force: true });
    }
  }
  return createRequire(join(folder, "package.json"))("testcontainers") as typeof Testcontainers;
}

/** The project's own if it has one. Undefined if it has none, and nothing suggests a container runtime. */
export function loadTestcontainers(options: LaunchOptions): Promise<typeof Testcontainers | undefined> {
  return import("testcontainers").catch(async (error: unknown) => {
    if (codeOf(error) !== "ERR_MODULE_NOT_FOUND") throw error;
    return (await mayHaveRuntime(options)) ? install(options) : undefined;
  });
}
