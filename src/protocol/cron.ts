import { Cron } from "croner";
import type { Timetable } from "./submissions.js";
import { messageOf, UsageError } from "./errors.js";
import type { Millis } from "./ids.js";
import { show } from "./units.js";

/** A repeated hour is at most this many ticks long. */
const MOST_REPEATED_TICKS = 2 * 3600;

/** The first tick after `time`, or null if there is none. Throws `UsageError` for a bad expression or zone. */
export function nextTick({ cron, tz }: Pick<Timetable, "cron" | "tz">, time: Millis): Millis | null {
  try {
    new Intl.DateTimeFormat("en-US", { timeZone: tz });
  } catch {
    throw new UsageError(`${show(tz)} is not a time zone: give one such as "Europe/Paris" or "UTC".`);
  }
  try {
    // The library takes text with a colon for a date.
    if (cron.includes(":")) throw new Error("it has a colon");
    const ticks = new Cron(cron, { timezone: tz });
    let tick = ticks.nextRun(new Date(time));
    // When clocks go back, the next tick by the clock may lie in the past.
    for (let skipped = 1; tick && +tick <= time && skipped < MOST_REPEATED_TICKS; skipped++) {
      tick = ticks.nextRun(new Date(time + skipped * 1000));
    }
    return tick && +tick;
  } catch (error) {
    const reason = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    throw new UsageError(`${show(cron)} is not a cron expression such as "0 3 * * *": ${reason}.`);
  }
}
