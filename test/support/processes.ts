import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const HEDDLE = `${ROOT}dist/cli/main.js`;

/** This process's environment without any setting of heddle or AWS, so that a child gets only what a test gives it. */
export const BARE_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(HEDDLE|AWS)_/.test(name)),
);

/** Waits until `condition` gives something truthy, and gives that. A throw counts as "not yet". */
export function until(condition, timeout = 30_000) {
  const check = async () => {
    const value = await condition();
    if (!value) throw new Error(`Still not true after ${timeout} ms: ${condition}`);
    return value;
  };
  return vi.waitFor(check, { timeout, interval: 25 });
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A child process whose output is kept. `ended` gives `{ code, signal, stdout, stderr }`. */
export function start(file, args, { env = {}, cwd = ROOT, input = "", ...user } = {}) {
  const child = spawn(file, args, { ...user, cwd, env: { ...BARE_ENV, ...env } });
  child.stdin.on("error", () => {}).end(input);
  const running = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    hasEnded: false,
    ended: new Promise((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => {
        running.hasEnded = true;
        resolve({ code, signal, stdout: running.stdout, stderr: running.stderr });
      });
    }),
    signal: (name) => child.kill(name),
    kill: (name = "SIGKILL") => (child.kill(name), running.ended),
    /** Waits until either stream matches, and gives the match. */
    async printed(pattern, timeout = 30_000) {
      const find = () => new RegExp(pattern).exec(running.stdout + running.stderr);
      await until(() => find() || running.hasEnded, timeout).catch(() => {});
      const match = find();
      if (!match) throw new Error(`It did not print ${pattern}, but:\n${running.stdout}${running.stderr}`);
      return match;
    },
  };
  for (const stream of ["stdout", "stderr"])
    child[stream].setEncoding("utf8").on("data", (text) => (running[stream] += text));
  return running;
}

/** Starts the built `heddle` command. */
export function heddle(args, options = {}) {
  return start(process.execPath, [HEDDLE, ...args], options);
}
