import { existsSync, renameSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { ConnectionError } from "../../protocol/errors.js";
import type { Environment } from "../../config/settings.js";
import { temporaryFolder } from "./folder.js";
import { RECIPES } from "./recipes.js";
import { logTail, Supervised } from "./supervised.js";
import type { Command, LaunchOptions } from "./types.js";
import { which } from "./which.js";

const INSTALLERS = ["micromamba", "mamba", "conda"];
const INSTALL_TIMEOUT_MS = 15 * 60_000;
const PACKAGES = Object.values(RECIPES).map((recipe) => recipe.condaPackage);
const PROGRAMS = Object.values(RECIPES).flatMap((recipe) => recipe.programs);

// Services start in parallel, and one install serves them all.
const underWay = new Map<string, Promise<void>>();

export const cacheFolder = (env: Environment): string =>
  resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "heddle", "services");

const isComplete = (prefix: string): boolean => PROGRAMS.every((name) => existsSync(join(prefix, "bin", name)));

const findInstaller = (env: Environment): string | undefined =>
  INSTALLERS.map((name) => which(name, env.PATH)).find(Boolean);

/** What installs packages from conda-forge into a new prefix. Nothing if there is no installer. */
export function condaCommand(prefix: string, packages: string[], env: Environment): Command | undefined {
  const file = findInstaller(env);
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  return file === undefined ? undefined : { file, args: [...args, ...packages], env };
}

/** The folder of the cached servers, installed now if need be. Nothing if there is no installer either. */
export async function condaPrograms(options: LaunchOptions): Promise<string | undefined> {
  const { env = process.env } = options;
  const current = join(cacheFolder(env), "current");
  if (!isComplete(current)) {
    if (!findInstaller(env)) return undefined;
    if (!underWay.has(current)) {
      const installing = install(current, options).finally(() => underWay.delete(current));
      underWay.set(current, installing);
    }
    await underWay.get(current);
  }
  return join(current, "bin");
}

// A conda prefix cannot be moved. So each install gets a folder of its own, and only a finished one is linked as
// `current`: that needs no lock, and an install that is cut short is never used.
async function install(current: string, options: LaunchOptions): Promise<void> {
  const { env = process.env, onProgress, signal } = options;
  onProgress?.(`Installing ${PACKAGES.join(", ")} from conda-forge into ${cacheFolder(env)}`);
  const folder = temporaryFolder(join(cacheFolder(env), "install-"));
  const prefix = join(folder.path, "env");
  const command = condaCommand(prefix, PACKAGES, env)!;
  const run = new Supervised(command, join(folder.path, "install.log"));
  let linked = false;
  try {
    const outcome = await run.whyNotReady(() => false, INSTALL_TIMEOUT_MS, signal);
    if (isComplete(current)) return; // Another process was quicker.
    if (!run.succeeded || !isComplete(prefix)) {
      throw new ConnectionError(
        `Could not install the services from conda-forge: ${basename(command.file)} ${outcome}. ` +
          `Check the network, or put redis-server, rabbitmq-server and minio on PATH.${logTail(run.output())}`,
      );
    }
    const link = join(folder.path, "link");
    symlinkSync(prefix, link);
    folder.keep();
    renameSync(link, current);
    linked = true;
  } finally {
    await run.stop();
    if (!linked) await folder.release();
  }
}
