// Sweeps: what users say about them, what the core is told, and what it reports.
import { expect, orNull, parseEach, parseFlag, parseText } from "./checks.js";
import { parseKey } from "./submissions.js";
import type { Millis } from "./ids.js";
import { isPattern, parsePattern } from "./paths.js";
import { MAX_LISTED, parseTags } from "./targets.js";
import { type Duration, parseDuration, show } from "./units.js";

/** What a sweep's task returns to be run again on the same target, with no failure counted. */
export const INCOMPLETE = "incomplete";

export const SWEEP_POLICIES = ["round-robin", "ranked-priority", "random-priority", "long-tail"] as const;
/** How a partition chooses the sweep that goes next. */
export type SweepPolicy = (typeof SWEEP_POLICIES)[number];

export const MAX_SWEEPS = 1000;
/** Of a backoff, of `after`, and of the patterns in a filter. */
export const MAX_STEPS = 100;

/** Where a sweep stands on one target. */
export type Standing = "waiting" | "running" | "backingOff" | "done" | "failed";

/** The options of `sweep`, and of a sweep's `change`. */
export interface SweepOptions {
  /** A path or a pattern, such as `"host1/*"`. */
  targets: string;
  /** Only these targets, and those below them: paths, patterns, or names of replicas. Null for all. */
  allow?: readonly string[] | null;
  /** None of these, nor those below them. */
  deny?: readonly string[];
  /** Only paths in which this finds a match. It has RE2's syntax: no lookaround, no backreferences. */
  match?: RegExp | string | null;
  /** Only targets that have all of these. */
  tags?: readonly string[];
  /** Only this share of the targets, from 0 to 1. Raising it keeps those that were in. Default 1. */
  fraction?: number;
  /** Sweeps that must be done on a target before this one runs there. */
  after?: string | readonly string[];
  /** Its rank or its weight under the policies that have one; above 0. Default 1. */
  priority?: number;
  /** The waits after a target's failures, and then `"repeat"` or `"fail"`. Default `["15s", "1m", "5m", "fail"]`. */
  backoff?: readonly Duration[];
  /** How long a run may go on once the sweep or its target is paused, disabled or removed. */
  killOrphansAfter?: Duration | null;
  /** Default: as it was, and false for a new one. */
  paused?: boolean;
}

export interface SweepTerms {
  targets: string;
  allow: string[] | null;
  deny: string[];
  match: string | null;
  tags: string[];
  fraction: number;
  after: string[];
  priority: number;
  backoff: { waits: Millis[]; repeats: boolean };
  killOrphansAfter: Millis | null;
  paused: boolean;
}

export const DEFAULT_TERMS: Omit<SweepTerms, "targets"> = {
  allow: null,
  deny: [],
  match: null,
  tags: [],
  fraction: 1,
  after: [],
  priority: 1,
  backoff: { waits: [15_000, 60_000, 300_000], repeats: false },
  killOrphansAfter: null,
  paused: false,
};

/** How far a sweep is. Its counts are of targets. */
export interface SweepStatus extends Record<Standing, number> {
  name: string;
  queue: string;
  partition: string;
  task: string;
  targets: string;
  fraction: number;
  priority: number;
  /** It has `ended` while each of its present targets is done or has failed. A new target starts it again. */
  state: "running" | "paused" | "ended";
  total: number;
  /** The first few targets that have failed or are backing off. `retryAt` is null for one that has failed for good. */
  failures: { target: string; count: number; cause: string; retryAt: number | null }[];
}

/** `stalled` is why it cannot end as things are, for one who waits for it. */
export type SweepAnswer = SweepStatus & { stalled?: string };

function parseFilter(value: unknown, what: string): string[] {
  const isList = Array.isArray(value) && value.length <= MAX_LISTED;
  const given = expect<unknown[]>(value, isList, what, `a list of up to ${MAX_LISTED} paths`);
  const paths = given.map((path) => parsePattern(path, `${what}: an entry`));
  const patterns = paths.filter(isPattern).length;
  expect(patterns, patterns <= MAX_STEPS, `${what}: the number of patterns`, `at most ${MAX_STEPS}`);
  return paths;
}

function parseMatch(value: unknown, what: string): string {
  if (!(value instanceof RegExp)) return parseText(value, what, 1024);
  return parseText(value.ignoreCase ? `(?i)${value.source}` : value.source, what, 1024);
}

function parseBackoff(value: unknown, what: string): SweepTerms["backoff"] {
  const steps: unknown[] = Array.isArray(value) && value.length <= MAX_STEPS ? value : [];
  const repeats = steps.length > 1 && steps.at(-1) === "repeat";
  expect(value, repeats || steps.at(-1) === "fail", what, `durations and then "repeat" or "fail", like ["1s", "fail"]`);
  return { waits: steps.slice(0, -1).map((wait) => parseDuration(wait, `${what}: a wait`)), repeats };
}

function parseAfter(value: unknown, what: string): string[] {
  const names = [value].flat();
  expect(names.length, names.length <= MAX_STEPS, `${what}: the number of sweeps`, `at most ${MAX_STEPS}`);
  return names.map((name) => parseKey(name, what));
}

const TERMS: Record<keyof SweepOptions, (value: never, what: string) => unknown> = {
  targets: parsePattern,
  allow: orNull(parseFilter),
  deny: parseFilter,
  match: orNull(parseMatch),
  tags: parseTags,
  fraction: (value: number, what) =>
    expect(value, Number.isFinite(value) && value >= 0 && value <= 1, what, "a number from 0 to 1"),
  after: parseAfter,
  priority: (value: number, what) => expect(value, Number.isFinite(value) && value > 0, what, "a number above 0"),
  backoff: parseBackoff,
  killOrphansAfter: orNull(parseDuration),
  paused: parseFlag,
};

/** Only those that are given. */
export function parseSweepOptions(name: string, options: Partial<SweepOptions>): Partial<SweepTerms> {
  return parseEach(options, TERMS, `sweep ${show(name)}`);
}

export function parsePolicy(policy: unknown): SweepPolicy {
  const isKnown = SWEEP_POLICIES.includes(policy as SweepPolicy);
  return expect(policy, isKnown, "The policy between sweeps", `one of ${SWEEP_POLICIES.join(", ")}`);
}
