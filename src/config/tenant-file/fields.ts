// Names and numbers, as YuniKorn reads them.
import type { Value } from "../yaml/document.js";
import { entriesOf, isBlank, refuseType, textOf } from "../yaml/values.js";
import type { Place } from "./place.js";

/** Read ahead of the other keys, whose errors need it. */
export function nameOf(value: Value, what: string, at: Place): { text: string; line: number } {
  const name = entriesOf(value, what, at).get("name");
  return { text: name ? textOf(name, `the name of ${what}`, at) : "", line: (name ?? value).line };
}

/** As Go's YAML reads numbers: with underscores, and octal after a zero. NaN for anything else. */
export function numberOf(value: Value): number {
  if (isBlank(value)) return 0;
  const digits = value.kind === "text" ? value.text.replaceAll("_", "").trim() : "";
  if (/^0[0-7]+$/.test(digits)) return parseInt(digits, 8);
  return digits === "" ? NaN : Number(digits);
}

export function maxJobsOf(value: Value, at: Place): number {
  const count = numberOf(value);
  if (!Number.isInteger(count) || count < 0) refuseType(value, "maxapplications", "a whole number, 0 or more", at);
  return Math.min(Math.abs(count), Number.MAX_SAFE_INTEGER);
}
