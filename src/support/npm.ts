// Runs npm for the packages of a runtime environment: to fix their versions, and to install them in a folder.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { RejectedError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration, parseDuration } from "../protocol/units.js";
import { CREDENTIAL_SETTINGS, type Environment, settingOrDefault, S3_CREDENTIAL_SETTINGS } from "../config/settings.js";
import { after, tryWithin } from "./time.js";

const LONGEST_MESSAGE = 3000;
/** How long npm's pipes may stay open after it, as when an install script has left a daemon behind. */
const PIPE_GRACE: Millis = 500;
// The watchdog reads a pipe that closes when this process dies, and then kills npm with its install scripts.
const LAUNCHER = `(read _ <&3; kill -9 0) >/dev/null 2>&1 & exec npm "$@" 3<&-`;
const NOT_FOUND = 127;
const FLAGS = ["--global=false", "--install-links", "--no-audit", "--no-fund", "--no-update-notifier", "--no-color"];
/** Each node may have a mirror of its own, and another platform than the machine that ships. */
const LOCK_FLAGS = [
  "--package-lock-only",
  "--lockfile-version=3",
  "--omit-lockfile-registry-resolved",
  "--ignore-scripts",
  "--force",
];

/** The `packages` of a `package-lock.json`, without its root. */
export type PackageLock = Record<string, { name?: string; version?: string; resolved?: string }>;

export interface Dependencies {
  /** As in `package.json`. */
  packages: Record<string, string>;
  lock?: PackageLock | undefined;
}

interface NpmOptions {
  env: Environment;
  timeout: Millis;
  signal?: AbortSignal;
}

export function installTimeout(env: Environment): Millis {
  return settingOrDefault(env, "HEDDLE_INSTALL_TIMEOUT", parseDuration);
}

/** Install scripts do not get heddle's credentials. */
export function npmEnvironment(env: Environment): Environment {
  const credentials = [...CREDENTIAL_SETTINGS, ...S3_CREDENTIAL_SETTINGS];
  return Object.fromEntries(Object.entries(env).filter(([name]) => !credentials.includes(name)));
}

/** A search path on which npm and the commands of packages find `node`, even under a bare service manager. */
export function pathWithNode({ PATH = "/usr/bin:/bin" }: Environment): string {
  return [PATH, dirname(process.execPath)].join(delimiter);
}

export function installPackages(folder: string, dependencies: Dependencies, options: NpmOptions): Promise<void> {
  return runNpm(folder, dependencies, [], options);
}

/** Writes the folder's `package-lock.json`, and installs nothing. */
export function writeLockFile(folder: string, packages: Dependencies["packages"], options: NpmOptions): Promise<void> {
  return runNpm(folder, { packages }, LOCK_FLAGS, options);
}

/** Rejects with a `RejectedError` that has npm's own words. The specs reach npm in a file, never as arguments. */
async function runNpm(
  folder: string,
  { packages: dependencies, lock }: Dependencies,
  flags: string[],
  { env, timeout, signal }: NpmOptions,
): Promise<void> {
  const write = (name: string, json: object): void => writeFileSync(join(folder, name), JSON.stringify(json));
  mkdirSync(folder, { recursive: true });
  write("package.json", { private: true, dependencies });
  if (lock) write("package-lock.json", { lockfileVersion: 3, packages: { "": { dependencies }, ...lock } });
  const own = [`--prefix=${folder}`, "--loglevel=error", "--package-lock", ...FLAGS, ...flags];
  const args = ["-c", LAUNCHER, "heddle-install", "install", ...own];
  const child = spawn("/bin/sh", args, {
    cwd: folder,
    env: { ...env, PATH: pathWithNode(env) },
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  let output = "";
  let isLate = false;
  const closed = new Promise((resolve) => child.on("close", resolve));
  for (const stream of [child.stdout, child.stderr])
    stream?.setEncoding("utf8").on("data", (text: string) => (output = (output + text).slice(-LONGEST_MESSAGE)));
  const stop = (): void => void child.kill("SIGKILL");
  const cancelTimer = after(timeout, () => ((isLate = true), stop()));
  signal?.addEventListener("abort", stop);
  const [code, killer] = (await once(child, "exit").finally(() => {
    cancelTimer();
    signal?.removeEventListener("abort", stop);
    // This sets off the watchdog.
    child.stdio?.[3]?.destroy();
  })) as [number | null, string | null];
  await tryWithin(PIPE_GRACE, closed);
  for (const pipe of child.stdio) pipe?.destroy();
  if (code === 0) return;
  if (isLate)
    throw new RejectedError(`npm did not finish in ${formatDuration(timeout)}: raise HEDDLE_INSTALL_TIMEOUT.`);
  if (code === NOT_FOUND && !output.includes("npm error") && !output.includes("npm ERR!"))
    throw new RejectedError("npm is not on the PATH: install it there.");
  const how = killer ? `was ended by ${killer}` : `exited with code ${code}`;
  throw new RejectedError(output.trim() ? `npm ${how}, after writing:\n${output.trim()}` : `npm ${how}.`);
}
