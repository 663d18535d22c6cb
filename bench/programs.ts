// Runs the programs that do the measuring, each in a process of its own.
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { claimFolder } from "../src/cluster/services/folder.js";
import { startServices } from "../src/cluster/services/index.js";
import { logTail, Supervised } from "../src/cluster/services/supervised.js";
import type { Command } from "../src/cluster/services/types.js";
import { HEDDLE_MAIN, startStack, type Stack, type StackOptions } from "../src/cluster/stack.js";
import { CrashError } from "../src/protocol/errors.js";
import type { Environment } from "../src/config/settings.js";

/** Without heddle's and AWS's settings: a benchmark measures the defaults, and never a cluster of the user's. */
export const BARE_ENV: Environment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => name === "HEDDLE_CONTAINERS" || !/^(HEDDLE|AWS|RAY)_/.test(name)),
);

export const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** npm runs scripts in the package's folder, and says where it was called. */
export const givenPath = (path: string): string => resolve(process.env.INIT_CWD ?? ".", path);

export function heddle(args: string[], settings: Environment = {}): Command {
  return { file: process.execPath, args: [HEDDLE_MAIN, ...args], env: { ...BARE_ENV, ...settings } };
}

export function heddleRun(args: string[], settings: Environment = {}): Command {
  return heddle(["run", ...args], settings);
}

/** A node of one CPU, with flags that a stack does not give its own. Its cache and `name`.log go in `folder`. */
export function startNode(name: string, flags: string[], folder: string, settings: Environment): Supervised {
  const command = heddle(["node", ...flags, "--cpus", "1", "--dir", folder], settings);
  return new Supervised(command, join(folder, `${name}.log`));
}

/** Runs a command to its end, which is also that of all it started. Gives the lines of JSON that it printed. */
export async function runProgram<Line>(title: string, command: Command): Promise<Line[]> {
  const folder = claimFolder(undefined, "bench");
  try {
    const program = new Supervised(command, join(folder.path, "output"));
    const ending = await program.ended;
    if (!program.succeeded) throw new CrashError(`${title} ${ending}.${logTail(program.output())}`);
    return (program.output().match(/^\{".*\}$/gm) ?? []).map((line) => JSON.parse(line) as Line);
  } finally {
    await folder.release();
  }
}

/** A fresh cluster with one scheduler, on Redis and S3 alone. */
export async function withStack<T>(
  options: Pick<StackOptions, "nodes" | "cpus" | "algorithm" | "redisConfig" | "http">,
  body: (stack: Stack) => Promise<T>,
): Promise<T> {
  const stack = await startStack({ ...options, schedulers: 1, only: ["redis", "s3"], env: BARE_ENV });
  try {
    return await body(stack);
  } finally {
    await stack.stop();
  }
}

/** One service, with nothing of heddle on it. */
export async function withServices<T>(
  name: "redis" | "s3",
  body: (env: Record<string, string>) => Promise<T>,
): Promise<T> {
  const services = await startServices({ only: [...new Set(["redis", name] as const)], env: BARE_ENV });
  return body(services.env).finally(() => services.stop());
}
