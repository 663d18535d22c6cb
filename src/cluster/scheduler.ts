// A replica as a function: the entry `heddle/scheduler`, for platforms that run code on a trigger or a timer.
import { once } from "node:events";
import { checkKeys, expect } from "../protocol/checks.js";
import { type Duration, parseDuration } from "../protocol/units.js";
import { Replica } from "../replica/replica.js";
import { ALGORITHMS, type Algorithm } from "../state/policy.js";
import { createLog, LOG_LEVELS, type LogLevel } from "../support/log.js";
import { readPolicy } from "../config/policy.js";
import { readSettings, SERVICE_OPTIONS, type ServiceOptions } from "../config/settings.js";
import { after, tryWithin } from "../support/time.js";

/** How much of the time is kept for handing over. */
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

  const settings = readSettings(process.env, options);
  const policy = readPolicy(process.env, algorithm);

  const timeUp = new AbortController();
  const endsAt = performance.now() + millis;
  const margin = Math.min(STOP_MARGIN, millis / 4);
  const cancel = after(millis - margin, () => timeUp.abort());
  const starting = createLog("scheduler", logLevel).then((log) => Replica.start(settings, policy, log));
  const schedule = (replica: Replica): Promise<void> => Promise.race([replica.idle(timeUp.signal), replica.failed]);
  try {
    await Promise.race([starting.then(schedule), once(timeUp.signal, "abort")]);
    return { idle: !timeUp.signal.aborted };
  } finally {
    cancel();
    timeUp.abort();
    // A service that does not answer holds up starting and stopping. What is cut short here ends by itself.
    const stopped = starting.then((replica) => replica.stop());
    await tryWithin(Math.max(0, endsAt - margin / 4 - performance.now()), stopped);
  }
}
