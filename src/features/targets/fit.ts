// Whether a task's targets have room for it, and which replicas it takes.
import { amountOf, type Amounts } from "../../protocol/resources.js";
import { CONCURRENCY, type Targeting } from "../../protocol/targets.js";
import type { Charge, Task } from "../../state/records.js";
import { demandOn, startsOn } from "./charges.js";
import type { Target, TargetTables } from "./state.js";
import { ancestryOf, choicesFor, isEnabled, isListed, settingsOf } from "./tree.js";

/** Without blockers, only a change of the targets can help. */
type Fit = { taken: [name: string, target: Target][] } | { blockers: Target[] };

function hasRoomOn(tables: TargetTables, target: Target, uses: Amounts): boolean {
  const { limits, rate } = settingsOf(tables, target);
  if (tables.pauses.size > 0 && tables.pauses.has(target.path)) return false;
  if (rate && startsOn(tables, target) >= rate.max) return false;
  const demand = limits.length > 0 ? demandOn(tables, target, uses) : uses;
  return limits.every(([name, limit]) => (target.used?.get(name) ?? 0) + amountOf(demand, name) <= limit);
}

/** The topmost of the target and its ancestors that has no room. */
export function blockerOf(tables: TargetTables, target: Target, uses: Amounts): Target | undefined {
  return (
    (target.parent && blockerOf(tables, target.parent, uses)) ?? (hasRoomOn(tables, target, uses) ? undefined : target)
  );
}

function loadOf(target: Target): number {
  return ancestryOf(target).reduce((sum, { used }) => sum + (used?.get(CONCURRENCY) ?? 0), 0);
}

/** For each target that the task names, its replicas. A run that has lost its sweep has none. */
function wantedBy(tables: TargetTables, task: Task): [name: string, choices: Target[]][] {
  const { names, sweep } = task.spec.task.targeting as Targeting;
  return sweep && tables.sweeper
    ? [tables.sweeper.choicesOf(tables, task)]
    : names.map((name) => [name, choicesFor(tables, name)]);
}

/** An ancestor that several of its targets share is charged once, so each can be chosen by itself. */
export function fitOf(tables: TargetTables, task: Task): Fit {
  const { uses } = task.spec.task.targeting as Targeting;
  const taken: [string, Target][] = [];
  for (const [name, choices] of wantedBy(tables, task)) {
    const enabled = choices.filter((target) => isEnabled(tables, target));
    const blockers = enabled.map((target) => blockerOf(tables, target, uses));
    const [best] = enabled.filter((_, index) => !blockers[index]).sort((a, b) => loadOf(a) - loadOf(b));
    if (!best) return { blockers: [...new Set(blockers as Target[])] };
    taken.push([name, best]);
  }
  return { taken };
}

/** The task's own, or else the shortest that one of its targets has or inherits. */
export function orphanTimeOf(tables: TargetTables, task: Task, targets: Target[]): number | null {
  const { sweep, killOrphansAfter } = task.spec.task.targeting as Targeting;
  const times = targets.flatMap(
    (target) =>
      ancestryOf(target)
        .flatMap((each) => settingsOf(tables, each).killOrphansAfter ?? [])
        .at(-1) ?? [],
  );
  const ofSweep = tables.sweeper?.termsOf(tables, sweep ?? "")?.killOrphansAfter;
  return ofSweep ?? killOrphansAfter ?? (times.length > 0 ? Math.min(...times) : null);
}

export function chargeFor(tables: TargetTables, task: Task): Charge {
  const fit = fitOf(tables, task);
  if (!("taken" in fit)) throw new Error(`The targets of task ${task.id} have no room for it.`);
  const { uses } = task.spec.task.targeting as Targeting;
  const targets = fit.taken.map(([, target]) => target);
  const all = [...new Set(targets.flatMap(ancestryOf))];
  return {
    taken: fit.taken.map(([name, target]) => [name, target.path, isListed(target)]),
    amounts: all.map((target) => [target.path, demandOn(tables, target, uses)]),
    isStarting: all.some((target) => settingsOf(tables, target).rate !== null),
    killOrphansAfter: orphanTimeOf(tables, task, targets),
    orphaned: null,
  };
}
