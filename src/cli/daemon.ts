// What `heddle scheduler` and `heddle node` have in common.
import { rmSync, writeFileSync } from "node:fs";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { LogLevel } from "../support/log.js";

export interface DaemonFlags {
  readyFile?: string;
  logFile?: string;
  logLevel: LogLevel;
}

/** Calls `stop` with 1 at the first SIGTERM or Ctrl-C, with 2 at the second, and so on. */
export function onStopSignal(stop: (count: number) => void): void {
  let count = 0;
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stop(++count));
}

/** The file holds the process id, and goes when the process does. */
export function announceReady({ readyFile }: DaemonFlags): void {
  if (readyFile === undefined) return;
  try {
    writeFileSync(readyFile, `${process.pid}\n`);
  } catch (error) {
    throw new UsageError(`Cannot write the ready file: ${messageOf(error)}.`);
  }
  process.on("exit", () => rmSync(readyFile, { force: true }));
}
