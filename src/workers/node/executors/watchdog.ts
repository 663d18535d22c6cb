// Kills executors at a deadline from a process of its own, since they go on while the node's process is paused or stuck.
import { type ChildProcess, spawn } from "node:child_process";
import type { Millis } from "../../../protocol/ids.js";
import type { ExecutorProcess } from "./process.js";

/** Each line replaces the last. It ends with its input, and not with the SIGTERM that drains a node's process tree. */
const SCRIPT = `
  process.title = "heddle-watchdog";
  process.on("SIGTERM", () => {});
  let deadline = Infinity, groups = [];
  require("node:readline").createInterface(process.stdin).on("line", (line) => ([deadline, ...groups] = JSON.parse(line)));
  setInterval(() => setImmediate(() => {
    if (Number(process.hrtime.bigint()) / 1e6 < deadline) return;
    for (const group of groups.splice(0)) try { process.kill(-group, "SIGKILL"); } catch {}
  }), 50).unref();`;

/** Its process starts with the first executor that it is given. */
export class Watchdog {
  private child: ChildProcess | undefined;
  private watched = new Set<ExecutorProcess>();
  private deadline: Millis | undefined;

  /** Does nothing until there is a deadline. */
  add(executor: ExecutorProcess): void {
    if (this.deadline === undefined || this.watched.has(executor)) return;
    this.watched.add(executor);
    this.tell();
  }

  /** `deadline` is a time of `monotonicNow`. */
  reset(deadline: Millis, executors: () => ExecutorProcess[]): void {
    this.deadline = deadline;
    if (this.watched.size === 0) return;
    this.watched = new Set(executors());
    this.tell();
  }

  clear(): void {
    this.watched.clear();
    if (this.child) this.tell();
  }

  close(): void {
    this.deadline = undefined;
    this.child?.kill("SIGKILL");
  }

  private tell(): void {
    const groups = [...this.watched].flatMap(({ pid, groups, hasExited }) =>
      pid && !hasExited ? [pid, ...groups] : [],
    );
    (this.child ??= this.start()).stdin?.write(`${JSON.stringify([this.deadline, ...groups])}\n`);
  }

  private start(): ChildProcess {
    const child = spawn(process.execPath, ["-e", SCRIPT], {
      env: {},
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    const forget = (): void => void (this.child === child && (this.child = undefined));
    child.stdin?.on("error", () => {});
    return child.on("error", forget).on("exit", forget);
  }
}
