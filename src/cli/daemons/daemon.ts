// What the commands that run until they are stopped have in common.
import { rmSync, writeFileSync } from "node:fs";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { LogLevel } from "../../support/log.js";
import { after, deferred } from "../../support/time.js";

const STOP_DEADLINE: Millis = 3000;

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

/** A signal aborts `stop`. Work that still goes on, as it does while a service is away, is then given up. */
export async function untilStopped(work: (stop: AbortSignal) => Promise<unknown>): Promise<void> {
  const stopping = new AbortController();
  const givenUp = deferred();
  onStopSignal((count) => {
    stopping.abort();
    after(count === 1 ? STOP_DEADLINE : 0, givenUp.resolve);
  });
  await Promise.race([work(stopping.signal), givenUp.promise]);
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
