// Where each sweep stands on each target.
import type { Millis } from "../../protocol/ids.js";
import { NONE } from "../../state/lists.js";
import type { BlockedTargets, Target } from "../targets/state.js";
import { isEnabled, isListed, unitOf } from "../targets/tree.js";
import type { RetryState, Sweep, SweepTables, UnitState } from "./state.js";

export function retryStateOf(tables: SweepTables, { key }: Sweep, unit: string): RetryState | undefined {
  return tables.progress.get(unit)?.retryStates.find(([sweep]) => sweep === key);
}

/** Replaces what is stored about one sweep on one unit. */
export function setProgress(tables: SweepTables, key: string, unit: string, outcome: "done" | RetryState | null): void {
  const earlier = tables.progress.get(unit);
  const done = (earlier?.done ?? NONE).filter((each) => each !== key).concat(outcome === "done" ? key : NONE);
  const retryStates = (earlier?.retryStates ?? NONE).filter(([each]) => each !== key);
  if (outcome && outcome !== "done") retryStates.push(outcome);
  if (done.length + retryStates.length > 0)
    tables.progress.add({ id: unit, done, retryStates: retryStates.length > 0 ? retryStates : NONE });
  else tables.progress.deleteAt(unit);
}

/** The unit's listed targets that pass the sweep's filters. */
export function membersOf(tables: SweepTables, sweep: Sweep, unit: string): Target[] {
  const { targets, replicas } = tables.targetIndex;
  const own = targets.get(unit);
  const members = new Set(replicas.get(unit));
  if (own && isListed(own) && unitOf(tables, own) === unit) members.add(own);
  return [...members].filter((target) => sweep.selects(tables, target));
}

/** Whether the sweeps that it comes after are done on the unit. */
export function isNextOn(tables: SweepTables, { after }: Sweep, unit: string): boolean {
  return after.every((id) => tables.progress.get(unit)?.done.includes(tables.sweeps.get(id)?.key ?? ""));
}

export function stateOn(tables: SweepTables, sweep: Sweep, unit: string, members: Target[]): UnitState | undefined {
  if (members.length === 0) return undefined;
  const done: readonly string[] = tables.progress.get(unit)?.done ?? NONE;
  if (done.includes(sweep.key)) return "done";
  if (sweep.runs.has(unit)) return "running";
  const [, , retryAt = 0] = retryStateOf(tables, sweep, unit) ?? [];
  if (retryAt === null) return "failed";
  if (retryAt > tables.now) return "backingOff";
  return isNextOn(tables, sweep, unit) && members.some((target) => isEnabled(tables, target)) ? "due" : "held";
}

/** Brings the sweep up to date about one unit. With `afresh` its replicas are queued even if it was due before. */
export function review(tables: SweepTables, sweep: Sweep, unit: string, afresh = false): UnitState | undefined {
  const members = membersOf(tables, sweep, unit);
  const [before, state] = [sweep.unitStates.get(unit), stateOn(tables, sweep, unit, members)];
  if (state === "due" && (afresh || before !== "due")) {
    const { due } = sweep;
    // Changes that come while it is paused would each queue all again.
    if (due.length > 4 * tables.targetIndex.listed)
      for (const target of new Set(due.splice(0, due.length))) if (isListed(target)) due.push(target);
    for (const target of members) due.push(target);
    tables.targetIndex.mayOffer = true;
  }
  if (state === before) return state;
  if (before) sweep.counts[before]--;
  if (state) sweep.counts[state]++;
  if (state) sweep.unitStates.set(unit, state);
  else sweep.unitStates.delete(unit);
  sweep.troubled[state === "backingOff" || state === "failed" ? "add" : "delete"](unit);
  if (state === "backingOff") {
    const ring = (): void => void (tables.sweeps.holds(sweep) && review(tables, sweep, unit));
    tables.targetIndex.alarms.push({ at: retryStateOf(tables, sweep, unit)?.[2] as Millis, ring });
  }
  return state;
}

/** Whether the sweeps have yet to look at some change of the targets, so that their counts may be out of date. */
export function hasPendingReviews({ targetIndex }: SweepTables): boolean {
  return targetIndex.reviews + targetIndex.changed.size > 0;
}

export function setAside(sweep: Sweep, target: Target, blocker: Target): void {
  const blocked = blocker.blockedTargets?.get(sweep);
  if (blocked) blocked.targets.push(target);
  else (blocker.blockedTargets ??= new Map()).set(sweep, { blocker, targets: [target], isOpen: false });
}

/** Call when the target may have room. */
export function reopenBlocked(tables: SweepTables, { blockedTargets }: Target): void {
  for (const [sweep, blocked] of (blockedTargets as Map<Sweep, BlockedTargets> | null) ?? NONE) {
    if (!tables.sweeps.holds(sweep)) blockedTargets?.delete(sweep);
    else if (!blocked.isOpen) sweep.reopened.push(blocked);
    blocked.isOpen = tables.targetIndex.mayOffer = true;
  }
}
