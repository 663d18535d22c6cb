// Which sweep goes next, and on which target.
import type { SweepPolicy } from "../protocol/sweeps.js";
import { NONE } from "../state/lists.js";
import { spread, unitOf } from "../state/sweep-filter.js";
import { pileUp, policyOf, review } from "../state/sweeps.js";
import type { Sweep } from "../state/sweeps.js";
import type { Tables } from "../state/tables.js";
import { isEnabled, isListed } from "../state/targets.js";
import type { Target } from "../state/targets.js";
import { blockerOf } from "./targets.js";

/** Lower goes first. Equals take turns. */
const RANKS: Record<SweepPolicy, (sweep: Sweep, tables: Tables) => number> = {
  "round-robin": () => 0,
  "ranked-priority": ({ terms }) => -terms.priority,
  // Of waits that are drawn at these rates, each is the shortest in proportion to its rate.
  "random-priority": ({ key, terms }, { fleet }) => -Math.log(1 - spread(`${key} ${fleet.turns}`)) / terms.priority,
  "long-tail": ({ counts }) => counts.due + counts.held + counts.backingOff,
};

/** Those that may have a target to run on. */
export function sweepsInTurn(tables: Tables): Sweep[] {
  const rankOf = RANKS[policyOf(tables)];
  return [...tables.sweeps.values()]
    .filter(({ terms, due, reopened }) => !terms.paused && due.length + reopened.length > 0)
    .map((sweep) => ({ sweep, rank: rankOf(sweep, tables) }))
    .sort((a, b) => a.rank - b.rank || a.sweep.turn - b.sweep.turn)
    .map(({ sweep }) => sweep);
}

/** Piles come first, so that a target that has room again is used. One that is still blocked is closed at a glance. */
function takeDue(tables: Tables, sweep: Sweep): Target | undefined {
  const { reopened, spec } = sweep;
  for (let pile = reopened.peekFront(); pile; reopened.shift(), pile = reopened.peekFront()) {
    const { blocker, targets } = pile;
    const isBlocked = blockerOf(tables, blocker, spec.targeting?.uses ?? NONE) === blocker;
    if (targets.length > 0 && !isBlocked) return targets.pop();
    pile.isOpen = false;
    if (targets.length > 0) continue;
    blocker.piles?.delete(sweep);
    if (blocker.piles?.size === 0) blocker.piles = null;
    if (!isListed(blocker)) tables.fleet.stirred.add(blocker);
  }
  return sweep.due.shift();
}

/** A unit that is due and has room. It gives up when `spend` says no. */
export function nextUnit(tables: Tables, sweep: Sweep, spend: () => boolean): string | undefined {
  while (spend()) {
    const target = takeDue(tables, sweep);
    if (!target) break;
    const unit = unitOf(tables, target);
    const isDue = isListed(target) && sweep.places.get(unit) === "due" && review(tables, sweep, unit) === "due";
    if (!isDue || !isEnabled(tables, target) || !sweep.selects(tables, target)) continue;
    const blocker = blockerOf(tables, target, sweep.spec.targeting?.uses ?? NONE);
    if (!blocker) return unit;
    pileUp(sweep, target, blocker);
  }
  return undefined;
}
