// Makes an installation: a folder in which npm has put the packages of a runtime environment.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { RejectedError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration, parseDuration } from "../protocol/units.js";
import { parsedSetting } from "../support/settings.js";
import type { Environment } from "../support/settings.js";
import { after, tryWithin } from "../support/time.js";
import { markInstallation } from "./installation.js";

const LONGEST_MESSAGE = 3000;
/** How long npm's pipes may stay open after it, as when an install script has left a daemon behind. */
const PIPE_GRACE: Millis = 500;
// The watchdog reads a pipe that closes when this process dies, and then kills npm with its install scripts.
const LAUNCHER = `(read _ <&3; kill -9 0) >/dev/null 2>&1 & exec npm "$@" 3<&-`;
const NOT_FOUND = 127;
const FLAGS = ["--global=false", "--install-links", "--no-audit", "--no-fund", "--no-update-notifier", "--no-color"];

interface NpmOptions {
  env: Environment;
  timeout: Millis;
  signal?: AbortSignal;
}

export function installTimeout(env: Environment): Millis {
  return parsedSetting(env, "HEDDLE_INSTALL_TIMEOUT", parseDuration, 600_000);
}

/** A search path on which npm and the commands of packages find `node`, even under a bare service manager. */
export function pathWithNode({ PATH = "/usr/bin:/bin" }: Environment): string {
  return [PATH, dirname(process.execPath)].join(delimiter);
}

/** Rejects with a `RejectedError` that has npm's own words. The specs reach npm in a file, never as arguments. */
export async function installPackages(
  folder: string,
  dependencies: Record<string, string>,
  { env, timeout, signal }: NpmOptions,
): Promise<void> {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, dependencies }));
  const args = ["-c", LAUNCHER, "heddle-install", "install", `--prefix=${folder}`, "--loglevel=error", ...FLAGS];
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
  if (code === 0) return markInstallation(folder);
  if (isLate)
    throw new RejectedError(`npm did not finish in ${formatDuration(timeout)}: raise HEDDLE_INSTALL_TIMEOUT.`);
  if (code === NOT_FOUND && !output.includes("npm error") && !output.includes("npm ERR!"))
    throw new RejectedError("npm is not on the PATH: install it there.");
  const how = killer ? `was ended by ${killer}` : `exited with code ${code}`;
  throw new RejectedError(output.trim() ? `npm ${how}, after writing:\n${output.trim()}` : `npm ${how}.`);
}
