// Why a sweep will not end unless somebody changes something.
import { show } from "../../protocol/units.js";
import { NONE } from "../../state/lists.js";
import { unscoped } from "../../state/scopes.js";
import { explainClosed, excessOn } from "../targets/problems.js";
import { isEnabled } from "../targets/tree.js";
import { hasPendingReviews, membersOf, stateOn } from "./progress.js";
import type { Sweep, SweepTables } from "./state.js";

/** Undefined if the sweep is done on the unit, or is on its way there. */
function obstacleOn(tables: SweepTables, sweep: Sweep, unit: string, seen: Set<Sweep>): string | undefined {
  if (seen.has(sweep) || tables.progress.get(unit)?.done.includes(sweep.key)) return undefined;
  seen.add(sweep);
  const name = `sweep ${show(unscoped(sweep.id)[1])}`;
  const members = membersOf(tables, sweep, unit);
  const state = stateOn(tables, sweep, unit, members);
  if (!state) return `${name} must come first on ${show(unit)}, but leaves it out. Change the targets of either.`;
  if (state === "failed") return `${name} has failed on ${show(unit)}. Mend the cause, and forgive it.`;
  if (sweep.terms.paused) return `${name} is paused. Resume it.`;
  const enabled = members.filter((target) => isEnabled(tables, target));
  if (enabled.length === 0) return `its target ${show(unit)} is disabled. Enable it, or deny it to the sweep.`;
  const uses = sweep.spec.targeting?.uses ?? NONE;
  const limits = enabled.map((target) => excessOn(tables, target, uses) ?? explainClosed(tables, target));
  if (limits.every(Boolean)) return limits[0];
  for (const id of sweep.after) {
    const earlier = tables.sweeps.get(id);
    const obstacle = earlier && obstacleOn(tables, earlier, unit, seen);
    if (obstacle) return obstacle;
  }
  return undefined;
}

/** It judges by one waiting target, since it is asked often. In the end only those that cannot run are left. */
export function explainStalled(tables: SweepTables, sweep: Sweep): string | undefined {
  const { running, due, held } = sweep.counts;
  if (running > 0 || due + held === 0 || hasPendingReviews(tables)) return undefined;
  for (const [unit, state] of sweep.unitStates)
    if (state === "due" || state === "held") return obstacleOn(tables, sweep, unit, new Set());
  return undefined;
}
