import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { until } from "./waiting.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const HEDDLE = `${ROOT}dist/cli/main.js`;

/** This process's environment without any setting of heddle or AWS, so that a child gets only what a test gives it. */
export const BARE_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(HEDDLE|AWS)_/.test(name)),
);

/** A zombie is not alive: in a container, nothing may ever collect it. */
export function isAlive(pid) {
  try {
    return !/\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const isGone = (pid) => !isAlive(pid);

/** A process and all that descend from it, parents first. */
export function processTree(pid) {
  const threads = readdirSync(`/proc/${pid}/task`);
  const children = threads.flatMap(
    (id) => readFileSync(`/proc/${pid}/task/${id}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return [pid, ...children.map(Number).flatMap(processTree)];
}

/** A child process whose output is kept. `ended` gives `{ code, signal, stdout, stderr }`. */
export function start(file, args, { env = {}, cwd = ROOT, input = "", ...user } = {}) {
  const child = spawn(file, args, { ...user, cwd, env: { ...BARE_ENV, HEDDLE_PERSIST: "false", ...env } });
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
    async printed(pattern, timeout = undefined) {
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
