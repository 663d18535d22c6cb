import { openSync } from "node:fs";
import { isatty } from "node:tty";
import { messageOf, UsageError } from "../protocol/errors.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** The part of pino that heddle uses, so that an embedded cluster need not load it. */
export type Log = Record<Exclude<LogLevel, "silent">, (text: string) => void>;

export const SILENT: Log = { debug() {}, info() {}, warn() {}, error() {} };

function openLogFile(file: string): number {
  try {
    return openSync(file, "a");
  } catch (error) {
    throw new UsageError(`Cannot write the log file: ${messageOf(error)}.`);
  }
}

/** JSON lines in `file` or on standard error, and readable lines on a terminal. */
export async function createLog(name: string, level: LogLevel = "info", file?: string): Promise<Log> {
  const { pino, destination } = await import("pino");
  if (!file && isatty(2)) {
    const { default: pretty } = await import("pino-pretty");
    return pino({ name, level }, pretty({ destination: 2, sync: true, ignore: "pid,hostname" })) as Log;
  }
  // A full disk must cost log lines, not the process.
  const stream = destination({ fd: file ? openLogFile(file) : 2, sync: true, maxLength: 1 << 20 }).on(
    "error",
    () => {},
  );
  return pino({ name, level }, stream) as Log;
}
