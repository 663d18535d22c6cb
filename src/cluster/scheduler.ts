// A replica as a function: the entry `heddle/scheduler`, for platforms that run code on a trigger or a timer.
import { checkKeys, expect } from "../client/options.js";
import { parseDuration } from "../protocol/units.js";
import type { Duration } from "../protocol/units.js";
import { Replica } from "../replica/replica.js";
import { ALGORITHMS } from "../state/tables.js";
import type { Algorithm } from "../state/tables.js";
import { createLog, LOG_LEVELS } from "../support/log.js";
import type { LogLevel } from "../support/log.js";
import { readPolicy } from "../support/policy.js";
import { readSettings, SERVICE_OPTIONS } from "../support/settings.js";
import type { ServiceOptions } from "../support/settings.js";
import { after } from "../support/time.js";

/** Stopping takes at most this long, even while Redis is away. */
const STOP_MARGIN = 1000;

export interface SchedulerOptions extends ServiceOptions {
  /** How long it may run in all, or when it must have returned. */
  deadline?: Duration | Date;
  /** Default `"locality"`. */
  algorithm?: Algorithm;
  /** Default `"warn"`. */
  logLevel?: LogLevel;
}

/**
 * Takes the free locks, schedules until nothing is running or due, hands over and returns. `idle` is false if the
 * deadline came first; the next call goes on from there.
 */
export async function runScheduler(options: SchedulerOptions = {}): Promise<{ idle: boolean }> {
  checkKeys(options, ["deadline", "algorithm", "logLevel", ...SERVICE_OPTIONS], "runScheduler()");
  const { deadline = Number.MAX_SAFE_INTEGER, algorithm = "locality", logLevel = "warn" } = options;
  const of = (option: string): string => `The option "${option}" of runScheduler()`;
  expect(algorithm, ALGORITHMS.includes(algorithm), of("algorithm"), `one of ${ALGORITHMS.join(", ")}`);
  expect(logLevel, LOG_LEVELS.includes(logLevel), of("logLevel"), `one of ${LOG_LEVELS.join(", ")}`);
  const millis = parseDuration(
    deadline instanceof Date ? Math.max(0, +deadline - Date.now()) : deadline,
    of("deadline"),
  );

  const timeUp = new AbortController();
  const cancel = after(millis - Math.min(STOP_MARGIN, millis / 4), () => timeUp.abort());
  let replica: Replica | undefined;
  try {
    const log = await createLog("scheduler", logLevel);
    replica = await Replica.start(readSettings(process.env, options), readPolicy(process.env, algorithm), log);
    await Promise.race([replica.idle(timeUp.signal), replica.failed]);
    return { idle: !timeUp.signal.aborted };
  } finally {
    cancel();
    timeUp.abort();
    await replica?.stop();
  }
}
