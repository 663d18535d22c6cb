import { UsageError } from "./errors.js";
import { parseDuration, show } from "./units.js";

const DAY = /([+-]\d{6}|\d{4})-?(\d\d)-?(\d\d)/.source;
const TIME = /(\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?/.source;
const ZONE = /(?:Z|UTC|([+-]\d\d)(?::?(\d\d))?)/.source;
const ISO = new RegExp(`^${DAY}(?:[T ]${TIME} ?${ZONE})?$`, "i");

export const A_DATE = `a date with its time zone, such as "2030-01-31T12:00:00Z"`;

/**
 * The content of a `$date`: a day, or a time with its zone, as ISO 8601, RFC 3339 and databases spell them. Undefined
 * for anything else, where `Date` alone would guess.
 */
export function parseDate(text: string): Date | undefined {
  const found = ISO.exec(text);
  // Eight digits alone may as well be a count of seconds.
  if (!found || /^\d+$/.test(text)) return undefined;
  const [, year, month, day, hour = "00", minute = "00", second = "00", fraction = "", hours, minutes = "00"] = found;
  const millis = fraction.padEnd(3, "0").slice(0, 3);
  const date = new Date(`${year}-${month}-${day}T${hour}:${minute}:${second}.${millis}${hours ?? "+00"}:${minutes}`);
  // `Date` takes 30 February for a day in March.
  const isDay = new Date(`${year}-${month}-${day}`).getUTCDate() === Number(day);
  return isDay && !Number.isNaN(+date) ? date : undefined;
}

/** A date, or how long before `now`. */
export function parseMoment(text: string, what: string, now: number): number {
  const date = parseDate(text);
  if (date) return +date;
  if (/^[\d.]+ ?[a-z]+$/.test(text)) return now - parseDuration(text, what);
  throw new UsageError(`${what} must be a time ago, such as "12h", or ${A_DATE}, not ${show(text)}.`);
}
