import { inspect } from "node:util";
import { UsageError } from "./errors.js";
import type { Millis } from "./ids.js";

/** Milliseconds, or text such as `"30s"` or `"1h30m"`. */
export type Duration = number | string;
/** Bytes, or text such as `"512Mi"` or `"2G"`. */
export type Size = number | string;

export const KIB = 1024;
export const MIB = 1024 * KIB;

const MILLIS = { ms: 1, s: 1e3, m: 60e3, h: 3600e3, d: 86400e3 };
const NUMBER = String.raw`(\d+(?:\.\d+)?|\.\d+)`;
const DURATION_PART = new RegExp(String.raw`${NUMBER}\s*(ms|s|m|h|d)\s*`, "gy");
const PLAIN = new RegExp(`^${NUMBER}$`);
const SIZE = new RegExp(String.raw`^${NUMBER}\s*(?:([kKMGTP])(i)?)?B?$`);

/** More than the longest key, and little enough for an error's message. */
export const LONGEST_TEXT = 4096;
const LONGEST_SHOWN = 1000;

export function clip(text: string, length = LONGEST_TEXT): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

export function show(value: unknown): string {
  const text = typeof value === "string" ? JSON.stringify(value) : inspect(value, { depth: 0, breakLength: Infinity });
  return clip(text, LONGEST_SHOWN);
}

export function isAmount(value: unknown): value is number {
  return typeof value === "number" && value >= 0 && value <= Number.MAX_SAFE_INTEGER;
}

/** The number that `text` spells in plain decimals; else the text, for the caller to refuse. */
export function numberIn(text: string): number | string {
  return PLAIN.test(text.trim()) ? Number(text) : text;
}

/** Without the error of binary fractions, by which 1.1 × 1000 is more than 1100. */
function scale(count: string | undefined, unit: number): number {
  const product = Number(count) * unit;
  return Number.isInteger(product) ? product : Number(product.toPrecision(15));
}

function durationIn(text: string): number | undefined {
  if (PLAIN.test(text)) return Number(text);
  const parts = [...text.matchAll(DURATION_PART)];
  if (text === "" || parts.map(([part]) => part).join("") !== text) return undefined;
  return parts.reduce((sum, [, count, unit]) => sum + scale(count, MILLIS[unit as keyof typeof MILLIS]), 0);
}

export function parseDuration(value: unknown, what: string): Millis {
  const millis = typeof value === "string" ? durationIn(value.trim()) : value;
  if (isAmount(millis)) return millis;
  throw new UsageError(`${what} must be milliseconds or a duration such as "30s", not ${show(value)}.`);
}

/** It needs a unit: `--every 60` would be milliseconds, which nobody means. */
export function parseInterval(text: string, what: string): Millis {
  const millis = parseDuration(text, what);
  if (millis > 0 && typeof numberIn(text) === "string") return millis;
  throw new UsageError(`${what} must be above 0 and have a unit, such as "30s", not ${show(text)}.`);
}

function sizeIn(text: string): number | undefined {
  const [, count, prefix, binary] = SIZE.exec(text) ?? [];
  if (count === undefined) return undefined;
  return scale(count, (binary ? 1024 : 1000) ** (prefix ? "KMGTP".indexOf(prefix.toUpperCase()) + 1 : 0));
}

export function parseSize(value: unknown, what: string): number {
  const bytes = typeof value === "string" ? sizeIn(value.trim()) : value;
  if (isAmount(bytes)) return Math.ceil(bytes);
  throw new UsageError(`${what} must be bytes or a size such as "512Mi", not ${show(value)}.`);
}

export function parseCount(value: unknown, what: string, least = 0): number {
  const count = typeof value === "string" ? numberIn(value) : value;
  if (isAmount(count) && Number.isInteger(count) && count >= least) return count;
  throw new UsageError(`${what} must be a whole number, ${least} or more, not ${show(value)}.`);
}

export function formatSize(bytes: number): string {
  let power = 0;
  // What would be rounded up to 1024 takes the next unit.
  while (power < 4 && bytes / 1024 ** power >= 1023.95) power++;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function formatDuration(millis: Millis): string {
  if (Math.round(millis) < 1000) return `${Math.round(millis)} ms`;
  // A unit takes over from ten of it, so that one decimal still says enough.
  const unit = (["d", "h", "m"] as const).find((each) => millis >= 10 * MILLIS[each]) ?? "s";
  return `${Number((millis / MILLIS[unit]).toFixed(1))} ${unit === "m" ? "min" : unit}`;
}
