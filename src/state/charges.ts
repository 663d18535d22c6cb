// The targets' books. An attempt records what it was charged, so that no change of the targets can upset them.
import type { Millis } from "../protocol/ids.js";
import { addAmounts, ONE } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { CONCURRENCY } from "../protocol/targets.js";
import type { Attempt } from "./records.js";
import type { Tables } from "./tables.js";
import { settingsOf, targetAt } from "./targets.js";
import type { Target } from "./targets.js";

/** A rate's window is kept in this many parts, so that its row stays small however high the rate is. */
const PARTS = 100;

export interface Charge {
  /** For each target that the task named: the path that it got, and whether that was listed then. */
  readonly taken: readonly (readonly [name: string, path: string, wasListed: boolean])[];
  /** For those paths and their ancestors. */
  readonly amounts: readonly (readonly [path: string, amounts: Amounts])[];
  /** It counts against rates, and has not reported its start. */
  isStarting: boolean;
  killOrphansAfter: Millis | null;
  orphaned: { readonly at: Millis; readonly cause: string } | null;
}

/** The starts on a target that still count against its rate, oldest first. */
export interface Pace {
  readonly id: string;
  readonly starts: [until: Millis, count: number][];
}

export function demandOn(tables: Tables, target: Target, uses: Amounts): Amounts {
  return [...new Map([[CONCURRENCY, ONE], ...settingsOf(tables, target).defaults, ...uses])];
}

/** Enters (1) or withdraws (-1) an attempt's charge. */
export function accountCharge(tables: Tables, attempt: Attempt, charge: Charge, sign: 1 | -1): void {
  tables.fleet.charged[sign === 1 ? "add" : "delete"](attempt);
  for (const [path, amounts] of charge.amounts) {
    const target = targetAt(tables, path);
    const used = addAmounts(target.used ?? new Map<string, number>(), amounts, sign);
    target.used = used.get(CONCURRENCY) === 0 ? null : used;
    if (charge.isStarting) target.starting += sign;
    if (sign === -1) tables.fleet.stirred.add(target);
  }
}

export function startsOn(tables: Tables, { path, starting }: Target): number {
  return tables.paces.get(path)?.starts.reduce((sum, [, count]) => sum + count, starting) ?? starting;
}

/** Has the starts that count until then forgotten when it is time. */
export function expireStarts(tables: Tables, id: string, until: Millis): void {
  const ring = (): void => {
    const pace = tables.paces.get(id);
    if (!pace) return;
    while ((pace.starts[0]?.[0] ?? Infinity) <= tables.now) pace.starts.shift();
    if (pace.starts.length > 0) tables.paces.touch(pace);
    else tables.paces.delete(pace);
    tables.fleet.stirred.add(targetAt(tables, id));
  };
  tables.fleet.alarms.push({ at: until, ring });
}

function countStart(tables: Tables, id: string, per: Millis): void {
  const part = Math.ceil(per / PARTS);
  const until = Math.ceil((tables.now + per) / part) * part;
  const pace = tables.paces.get(id) ?? tables.paces.add({ id, starts: [] });
  const last = pace.starts.at(-1);
  tables.paces.touch(pace);
  if (last && last[0] >= until) return void last[1]++;
  pace.starts.push([until, 1]);
  expireStarts(tables, id, until);
}

/**
 * A start counts from its order until a whole window after it is known to have happened. So a rate holds by the tasks'
 * own clocks, however long an order or an executor's start takes.
 */
export function noteStart(tables: Tables, attempt: Attempt): void {
  const { charge } = attempt;
  if (!charge?.isStarting) return;
  charge.isStarting = false;
  tables.attempts.touch(attempt);
  for (const [path] of charge.amounts) {
    const target = targetAt(tables, path);
    const { rate } = settingsOf(tables, target);
    target.starting--;
    if (rate) countStart(tables, path, rate.per);
  }
}

/** Call before its row goes. */
export function discharge(tables: Tables, attempt: Attempt, charge: Charge): void {
  noteStart(tables, attempt);
  accountCharge(tables, attempt, charge, -1);
}
