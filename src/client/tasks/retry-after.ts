import { expect } from "../../protocol/checks.js";
import type { Millis } from "../../protocol/ids.js";
import { type Duration, formatDuration, parseDuration } from "../../protocol/units.js";

const WHAT = "The time given to RetryAfter";
const HTTP_DATE = /^[A-Z][a-z]{2}, .* GMT$/;

function parseWait(when: Duration | Date): Millis {
  const text = typeof when === "string" ? when.trim() : "";
  if (/^\d+(\.\d+)?$/.test(text)) return parseDuration(`${text}s`, WHAT);
  if (!(when instanceof Date) && !HTTP_DATE.test(text)) return parseDuration(when, WHAT);
  const wait = new Date(when).getTime() - Date.now();
  expect(when, !Number.isNaN(wait), WHAT, "a valid date");
  return Math.max(0, wait);
}

/** Thrown by a task or a step, it has that run again later, at no cost to its `retries`. Its targets pause as long. */
export class RetryAfter extends Error {
  /** By which heddle knows it. */
  override readonly name = "RetryAfter";
  /** In milliseconds. */
  readonly wait: number;

  /** Takes a duration, a time, or the text of a `Retry-After` header, whose bare number is seconds. Default 1 s. */
  constructor(when?: Duration | Date | null, options?: ErrorOptions) {
    const wait = parseWait(when ?? "1s");
    super(`It asks to be tried again in ${formatDuration(wait)}.`, options);
    this.wait = wait;
  }
}
