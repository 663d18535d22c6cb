// Which sweep goes next, and on which target.
import type { SweepPolicy } from "../../protocol/sweeps.js";
import { NONE } from "../../state/lists.js";
import { blockerOf } from "../targets/fit.js";
import type { Target } from "../targets/state.js";
import { isEnabled, isListed, unitOf } from "../targets/tree.js";
import { spread } from "./filter.js";
import { review, setAside } from "./progress.js";
import { policyOf, type Sweep, type SweepTables } from "./state.js";

/** Lower goes first. Equals take turns. */
const RANKS: Record<SweepPolicy, (sweep: Sweep, tables: SweepTables) => number> = {
  "round-robin": () => 0,
  "ranked-priority": ({ terms }) => -terms.priority,
  // Of waits that are drawn at these rates, each is the shortest in proportion to its rate.
  "random-priority": ({ key, terms }, { sweepTurns }) => -Math.log(1 - spread(`${key} ${sweepTurns}`)) / terms.priority,
  "long-tail": ({ counts }) => counts.due + counts.held + counts.backingOff,
};

/** Those that may have a target to run on. */
export function sweepsInTurn(tables: SweepTables): Sweep[] {
  const rankOf = RANKS[policyOf(tables)];
  return [...tables.sweeps.values()]
    .filter(({ terms, due, reopened }) => !terms.paused && due.length + reopened.length > 0)
    .map((sweep) => ({ sweep, rank: rankOf(sweep, tables) }))
    .sort((a, b) => a.rank - b.rank || a.sweep.turn - b.sweep.turn)
    .map(({ sweep }) => sweep);
}

/** Targets that were set aside come first, so that a target that has room again is used. One that is still blocked is closed at a glance. */
function takeDue(tables: SweepTables, sweep: Sweep): Target | undefined {
  const { reopened, spec } = sweep;
  for (let blocked = reopened.peekFront(); blocked; reopened.shift(), blocked = reopened.peekFront()) {
    const { blocker, targets } = blocked;
    const isBlocked = blockerOf(tables, blocker, spec.targeting?.uses ?? NONE) === blocker;
    if (targets.length > 0 && !isBlocked) return targets.pop();
    blocked.isOpen = false;
    if (targets.length > 0) continue;
    blocker.blockedTargets?.delete(sweep);
    if (blocker.blockedTargets?.size === 0) blocker.blockedTargets = null;
    if (!isListed(blocker)) tables.targetIndex.dirtyTargets.add(blocker);
  }
  return sweep.due.shift();
}

/** A unit that is due and has room. It gives up when `spend` says no. */
export function nextUnit(tables: SweepTables, sweep: Sweep, spend: () => boolean): string | undefined {
  while (spend()) {
    const target = takeDue(tables, sweep);
    if (!target) break;
    const unit = unitOf(tables, target);
    const isDue = isListed(target) && sweep.unitStates.get(unit) === "due" && review(tables, sweep, unit) === "due";
    if (!isDue || !isEnabled(tables, target) || !sweep.selects(tables, target)) continue;
    const blocker = blockerOf(tables, target, sweep.spec.targeting?.uses ?? NONE);
    if (!blocker) return unit;
    setAside(sweep, target, blocker);
  }
  return undefined;
}
