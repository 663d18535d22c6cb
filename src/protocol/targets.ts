// Targets: what users say about them, what the core is told, and what it reports.
import { checkKeys, entriesOf, expect, midSentence, orNull, parseEach, parseFlag, parseText } from "./checks.js";
import { UsageError } from "./errors.js";
import type { Millis } from "./ids.js";
import type { TargetingOptions } from "./options.js";
import { isPattern, parsePath } from "./paths.js";
import { amountOf, type Amounts, byName, ONE, parseAmount } from "./resources.js";
import type { Standing } from "./sweeps.js";
import { type Duration, parseCount, parseDuration, show, type Size } from "./units.js";

/** Every attempt is charged one of it. */
export const CONCURRENCY = "concurrency";
export const MAX_TARGETS = 500_000;
/** Of one list, which is applied in one commit. */
export const MAX_LISTED = 200_000;
export const MAX_TARGETS_PER_CALL = 16;
export const MAX_TAGS = 64;

/** The options of a target, or of a pattern of targets. */
export interface TargetOptions {
  /** The most that may be in use at once, on it and below it: `concurrency`, and any resource that you name. */
  limits?: Record<string, Size>;
  /** What an attempt is charged here for each resource that its `uses` leaves out. */
  defaults?: Record<string, Size>;
  /** At most `max` attempts start within any `per`. Null for no limit. */
  rate?: { max: number; per: Duration } | null;
  /** For sweeps' filters. The targets below it have them too. */
  tags?: readonly string[];
  /** While it is false, nothing starts on it or below it. Default true. */
  enabled?: boolean;
  /** The name that it shares with its replicas. A call on that name takes one of them. */
  replicaOf?: string | null;
  /** How long an attempt may go on once its target is disabled or removed. Null for ever, which is the default. */
  killOrphansAfter?: Duration | null;
}

export interface Rate {
  max: number;
  per: Millis;
}

/** What one entry says. What it leaves out comes from the patterns that match it. */
export interface TargetSettings {
  limits?: Amounts | undefined;
  defaults?: Amounts | undefined;
  rate?: Rate | null | undefined;
  tags?: string[] | undefined;
  enabled?: boolean | undefined;
  replicaOf?: string | null | undefined;
  killOrphansAfter?: Millis | null | undefined;
}

export type TargetList = [path: string, settings: TargetSettings][];

export interface Targeting {
  /** Empty for a sweep's run, whose row has its target. */
  names: string[];
  uses: Amounts;
  killOrphansAfter: Millis | null;
  /** The key of the sweep that it is a run of. */
  sweep?: string | undefined;
}

/** How many entries `setTargets` has added, changed and removed. */
export interface ListChanges {
  added: number;
  changed: number;
  removed: number;
}

/** A target, as `listTargets` gives it. */
export interface TargetStatus {
  path: string;
  /** False also if an ancestor is disabled. */
  enabled: boolean;
  /** Null unless it is paused itself. `until` is in milliseconds since the epoch, or null until it is resumed. */
  paused: { until: number | null } | null;
  limits: Record<string, number>;
  used: Record<string, number>;
  rate: Rate | null;
  tags: string[];
  replicaOf: string | null;
  /** How many sweeps stand where on it. */
  sweeps: Record<Standing, number>;
}

/** An attempt that still runs, though its target or its sweep has been stopped or removed. */
export interface OrphanStatus {
  task: string;
  name: string;
  job: string;
  node: string;
  targets: string[];
  cause: string;
  /** In milliseconds since the epoch. `killAt` is null if it may go on for ever. */
  since: number;
  killAt: number | null;
}

function parseAmounts(value: unknown, what: string): Amounts {
  return byName(entriesOf(value, what).map(([name, amount]) => [name, parseAmount(name, amount, `${what}: ${name}`)]));
}

/** Any name is a resource, so a slip in this one would leave the target with no limit at all. */
const LIKE_CONCURRENCY = /^(max[_.-]?)?con?c+u?r+[ae]?n?(c[ey]|cies|sy|t|y)$/i;

function parseLimits(value: unknown, what: string): Amounts {
  const limits = parseAmounts(value, what);
  const [slip] = limits.find(([name]) => name !== CONCURRENCY && LIKE_CONCURRENCY.test(name)) ?? [];
  if (slip)
    throw new UsageError(
      `${what} names ${show(slip)}, which would not limit attempts. Write "${CONCURRENCY}", or a name less like it.`,
    );
  const most = amountOf(limits, CONCURRENCY) / ONE;
  expect(most, Number.isInteger(most), `${what}: ${CONCURRENCY}`, "a whole number");
  return limits;
}

function parseUses(value: unknown, what: string): Amounts {
  const amounts = parseAmounts(value, what);
  if (amounts.every(([name]) => name !== CONCURRENCY)) return amounts;
  throw new UsageError(`${what} must not name ${CONCURRENCY}, of which every attempt is charged 1. Use another name.`);
}

function parseRate(rate: NonNullable<TargetOptions["rate"]>, what: string): Rate {
  expect(rate, typeof rate === "object" && !Array.isArray(rate), what, 'like { max: 10, per: "1s" }');
  checkKeys(rate, ["max", "per"], midSentence(what));
  const per = parseDuration(rate.per, `${what}: per`);
  return { max: parseCount(rate.max, `${what}: max`, 1), per: expect(per, per > 0, `${what}: per`, "above 0") };
}

export function parseTags(tags: unknown, what: string): string[] {
  const isList = Array.isArray(tags) && tags.length <= MAX_TAGS;
  return expect<unknown[]>(tags, isList, what, `a list of up to ${MAX_TAGS} texts`).map((tag) => parseText(tag, what));
}

const SETTINGS: Record<keyof TargetOptions, (value: never, what: string) => unknown> = {
  limits: parseLimits,
  defaults: parseUses,
  rate: orNull(parseRate),
  tags: parseTags,
  enabled: parseFlag,
  replicaOf: orNull(parsePath),
  killOrphansAfter: orNull(parseDuration),
};

export function parseTargetOptions(path: string, options: TargetOptions): TargetSettings {
  const subject = `target ${show(path)}`;
  if (options?.replicaOf && isPattern(path))
    throw new UsageError(`The pattern ${show(path)} cannot be a replica: give "replicaOf" to each target.`);
  return parseEach(options, SETTINGS, subject);
}

export function parseTargeting(
  { target, uses, killOrphansAfter }: TargetingOptions,
  of: (option: string) => string,
): Targeting {
  const names: unknown[] = target === undefined ? [] : [target].flat();
  const isFew = target === undefined || (names.length > 0 && names.length <= MAX_TARGETS_PER_CALL);
  expect(target, isFew, of("target"), `a path, or a list of 1 to ${MAX_TARGETS_PER_CALL}`);
  return {
    names: names.map((name) => parsePath(name, of("target"))),
    uses: parseUses(uses ?? {}, of("uses")),
    killOrphansAfter: orNull(parseDuration)(killOrphansAfter ?? null, of("killOrphansAfter")),
  };
}
