// The targets' books. An attempt records what it was charged, so that no change of the targets can upset them.
import type { Millis } from "../../protocol/ids.js";
import { addAmounts, ONE, type Amounts } from "../../protocol/resources.js";
import { CONCURRENCY } from "../../protocol/targets.js";
import type { Attempt, Charge } from "../../state/records.js";
import type { Target, TargetTables } from "./state.js";
import { settingsOf, targetAt } from "./tree.js";

/** A rate's window is kept in this many parts, so that its row stays small however high the rate is. */
const PARTS = 100;

export function demandOn(tables: TargetTables, target: Target, uses: Amounts): Amounts {
  return [...new Map([[CONCURRENCY, ONE], ...settingsOf(tables, target).defaults, ...uses])];
}

export function isLimited(tables: TargetTables, { amounts }: Charge): boolean {
  return amounts.some(([path]) => settingsOf(tables, targetAt(tables, path)).limits.length > 0);
}

/** Enters (1) or withdraws (-1) an attempt's charge. */
export function accountCharge(tables: TargetTables, attempt: Attempt, charge: Charge, sign: 1 | -1): void {
  tables.targetIndex.charged[sign === 1 ? "add" : "delete"](attempt);
  for (const [path, amounts] of charge.amounts) {
    const target = targetAt(tables, path);
    const used = addAmounts(target.used ?? new Map<string, number>(), amounts, sign);
    target.used = used.get(CONCURRENCY) === 0 ? null : used;
    if (charge.isStarting) target.starting += sign;
    if (sign === -1) tables.targetIndex.dirtyTargets.add(target);
  }
}

export function startsOn(tables: TargetTables, { path, starting }: Target): number {
  return tables.paces.get(path)?.starts.reduce((sum, [, count]) => sum + count, starting) ?? starting;
}

/** Has the starts that count until then forgotten when it is time. */
export function expireStarts(tables: TargetTables, id: string, until: Millis): void {
  const ring = (): void => {
    const pace = tables.paces.get(id);
    if (!pace) return;
    const starts = pace.starts.filter(([end]) => end > tables.now);
    if (starts.length > 0) tables.paces.edit(pace).starts = starts;
    else tables.paces.delete(pace);
    tables.targetIndex.dirtyTargets.add(targetAt(tables, id));
  };
  tables.targetIndex.alarms.push({ at: until, ring });
}

function countStart(tables: TargetTables, id: string, per: Millis): void {
  const part = Math.ceil(per / PARTS);
  const until = Math.ceil((tables.now + per) / part) * part;
  const pace = tables.paces.edit(tables.paces.get(id) ?? tables.paces.add({ id, starts: [] }));
  const last = pace.starts.at(-1);
  if (last && last[0] >= until) return void (pace.starts = pace.starts.with(-1, [last[0], last[1] + 1]));
  pace.starts = [...pace.starts, [until, 1]];
  expireStarts(tables, id, until);
}

/**
 * A start counts from its order until a whole window after it is known to have happened. So a rate holds by the tasks'
 * own clocks, however long an order or an executor's start takes.
 */
export function noteStart(tables: TargetTables, attempt: Attempt): void {
  const { charge } = attempt;
  if (!charge?.isStarting) return;
  tables.attempts.editPart(attempt, charge).isStarting = false;
  for (const [path] of charge.amounts) {
    const target = targetAt(tables, path);
    const { rate } = settingsOf(tables, target);
    target.starting--;
    if (rate) countStart(tables, path, rate.per);
  }
}
