// What one call says beside its arguments. Its task keeps the `CallTerms` until it ends.
import { checkKeys, entriesOf, expect, midSentence, optionOf, parseText, parseWellFormedText } from "./checks.js";
import type { Millis } from "./ids.js";
import { LONGEST_CALL_KEY } from "./keys.js";
import type { GivenOptions } from "./options.js";
import { type Duration, formatSize, KIB, parseDuration, show } from "./units.js";

export const LONGEST_TERM = 512;
export const LONGEST_META = 4 * KIB;
/** Without a `max`, calls that never pause would never run. */
const USUAL_WAITS = 10;

/** The option `debounce`. */
export interface DebounceOptions {
  /** Calls of one task with the same key replace each other. */
  key: string;
  /** It starts once no such call has come for this long. */
  wait: Duration;
  /** It starts this long after the first of them at the latest. Default: ten times `wait`. */
  max?: Duration;
}

interface Debounce {
  key: string;
  wait: Millis;
  max: Millis;
  /** When the first of the calls came that it stands for. The core sets it. */
  since?: Millis | undefined;
}

export interface CallTerms {
  serial?: string | undefined;
  /** Set until its wait is over. */
  debounce?: Debounce | undefined;
  /** As JSON, which keeps users' names as they are. */
  meta?: string | undefined;
}

export function parseTerm(value: unknown, what: string): string {
  return parseWellFormedText(value, what, LONGEST_TERM);
}

export function parseDebounce(given: DebounceOptions, what: string): Debounce {
  checkKeys(given, ["key", "wait", "max"], midSentence(what));
  const wait = parseDuration(given.wait, `${what}: its wait`);
  const max = given.max === undefined ? USUAL_WAITS * wait : parseDuration(given.max, `${what}: its max`);
  expect(given.max, max >= wait, `${what}: its max`, "at least its wait");
  return { key: parseTerm(given.key, `${what}: its key`), wait, max };
}

/** Undefined if it has nothing. */
export function packMeta(meta: unknown, what: string): string | undefined {
  const entries = entriesOf(meta, what).filter(([, value]) => value !== undefined);
  for (const [name, value] of entries) expect(value, typeof value === "string", `${what}: ${show(name)}`, "text");
  const json = JSON.stringify(Object.fromEntries(entries));
  expect(json.length, json.length <= LONGEST_META, `${what}: its length`, `at most ${formatSize(LONGEST_META)}`);
  return entries.length > 0 ? json : undefined;
}

export function unpackMeta(json = "{}"): Record<string, string> {
  return JSON.parse(json) as Record<string, string>;
}

export function weighTerms(terms: CallTerms | undefined): number {
  return terms ? (terms.serial?.length ?? 0) + (terms.debounce?.key.length ?? 0) + (terms.meta?.length ?? 0) : 0;
}

/** These belong to one call, not to the spec that calls share. */
export const CALL_OPTIONS = ["key", "ttl", "delay", "serial", "debounce", "meta"];

/** A wait counts from when the scheduler has the call; a time is on its clock. */
export type Delay = { wait: Millis } | { until: Millis };

export interface CallOptions {
  key?: string | undefined;
  ttl?: Millis | undefined;
  delay?: Delay | undefined;
  terms?: CallTerms | undefined;
}

function parseTerms(task: string, { serial, debounce, meta, delay }: GivenOptions): CallTerms | undefined {
  if (serial === undefined && debounce === undefined && meta === undefined) return undefined;
  const of = optionOf(task);
  if (debounce !== undefined) expect(delay, delay === undefined, of("delay"), "unset with a debounce");
  return {
    serial: serial === undefined ? undefined : parseTerm(serial, of("serial")),
    debounce: debounce === undefined ? undefined : parseDebounce(debounce, of("debounce")),
    meta: meta === undefined ? undefined : packMeta(meta, of("meta")),
  };
}

export function parseCallOptions(task: string, options: GivenOptions): CallOptions {
  const { key, ttl, delay } = options;
  return {
    key: key === undefined ? undefined : parseText(key, optionOf(task)("key"), LONGEST_CALL_KEY),
    ttl: ttl === undefined ? undefined : parseDuration(ttl, optionOf(task)("ttl")),
    delay: delay === undefined ? undefined : parseDelay(delay, optionOf(task)("delay")),
    terms: parseTerms(task, options),
  };
}

export function parseDelay(delay: unknown, what: string): Delay | undefined {
  if (!(delay instanceof Date)) return delay === undefined ? undefined : { wait: parseDuration(delay, what) };
  return { until: expect<Date>(delay, !Number.isNaN(+delay), what, "a duration or a valid Date").getTime() };
}
