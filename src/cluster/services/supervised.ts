import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, fstatSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { readEnd } from "../../support/files.js";
import type { Command } from "./types.js";

// The program replaces the shell and keeps its pid. A watchdog stays behind in the same process group, and kills the
// group when descriptor 3 ends: when we close it, or when we die.
const WITH_WATCHDOG = `(trap '' HUP INT TERM; read _ <&3; kill -s KILL 0) & exec "$@" 3<&-`;

const POLL_MS = 20;
const OUTPUT_BYTES = 64 * 1024;
const TAIL_LINES = 15;

/** A child process that cannot outlive this one, and takes its own children with it. Ctrl-C does not reach it. */
export class Supervised {
  /** Resolves, once the whole group is gone, with how the program ended: "exited with code 1". */
  readonly ended: Promise<string>;
  readonly #child: ChildProcess;
  readonly #logFile: string;
  readonly #logStart: number;

  constructor({ file, args, env }: Command, logFile: string, cwd?: string) {
    const log = openSync(logFile, "a", 0o600);
    this.#logFile = logFile;
    this.#logStart = fstatSync(log).size;
    const child = spawn("/bin/sh", ["-c", WITH_WATCHDOG, "heddle-watchdog", file, ...args], {
      cwd,
      env,
      detached: true,
      stdio: ["ignore", log, log, "pipe"],
    });
    closeSync(log);
    this.#child = child;

    const lifeline = child.stdio[3] as Socket;
    lifeline.on("error", () => {}).resume();
    child.once("exit", () => lifeline.end());
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(`could not be run (${error.message})`));
      child.once("close", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
    });
  }

  get pid(): number {
    return this.#child.pid!;
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  get succeeded(): boolean {
    return this.#child.exitCode === 0;
  }

  kill(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  /** Sends SIGTERM, then SIGKILL after `graceMs`. */
  async stop(graceMs = 0): Promise<void> {
    this.kill(graceMs > 0 ? "SIGTERM" : "SIGKILL");
    this.kill("SIGCONT"); // A frozen process would never see SIGTERM.
    const timer = setTimeout(() => this.kill("SIGKILL"), graceMs);
    await this.ended;
    clearTimeout(timer);
  }

  /** Resolves with nothing once `isReady`, or with the reason why it never was. */
  async whyNotReady(isReady: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<string | undefined> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      signal?.throwIfAborted();
      if (!this.running) return this.ended;
      if (isReady()) return undefined;
      if (performance.now() > deadline) return `was not ready after ${timeoutMs / 1000} s`;
      await sleep(POLL_MS);
    }
  }

  /** The latest of what this run wrote to stdout and stderr. */
  output(): string {
    return readEnd(this.#logFile, OUTPUT_BYTES, this.#logStart).toString();
  }
}

/** The last lines of a log, worded to follow a sentence. Empty if the log is. */
export function logTail(output: string): string {
  const lines = stripVTControlCharacters(output)
    .split(/[\r\n]+/)
    .filter((line) => line.trim())
    .slice(-TAIL_LINES);
  return lines.length > 0 ? ` Its log ends:\n${lines.map((line) => `  ${line.slice(0, 400)}`).join("\n")}` : "";
}
