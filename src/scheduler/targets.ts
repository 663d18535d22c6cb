// Whether a task's targets have room for it, and which replicas it takes.
import { amountOf, formatAmount } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { CONCURRENCY } from "../protocol/targets.js";
import type { Targeting } from "../protocol/targets.js";
import { show } from "../protocol/units.js";
import { demandOn, startsOn } from "../state/charges.js";
import type { Charge } from "../state/charges.js";
import type { Task } from "../state/records.js";
import { isNextOn, membersOf } from "../state/sweeps.js";
import type { Tables } from "../state/tables.js";
import { choicesFor, isEnabled, isListed, lineOf, resourcesKnownTo, settingsOf } from "../state/targets.js";
import type { Target } from "../state/targets.js";

/** Without blockers, only a change of the targets can help. */
export type Fit = { taken: [name: string, target: Target][] } | { blockers: Target[] };

function hasRoomOn(tables: Tables, target: Target, uses: Amounts): boolean {
  const { limits, rate } = settingsOf(tables, target);
  if (rate && startsOn(tables, target) >= rate.max) return false;
  const demand = limits.length > 0 ? demandOn(tables, target, uses) : uses;
  return limits.every(([name, limit]) => (target.used?.get(name) ?? 0) + amountOf(demand, name) <= limit);
}

/** The topmost of the target and its ancestors that has no room. */
export function blockerOf(tables: Tables, target: Target, uses: Amounts): Target | undefined {
  return (
    (target.parent && blockerOf(tables, target.parent, uses)) ?? (hasRoomOn(tables, target, uses) ? undefined : target)
  );
}

function loadOf(target: Target): number {
  return lineOf(target).reduce((sum, { used }) => sum + (used?.get(CONCURRENCY) ?? 0), 0);
}

/** For each target that the task names, its replicas. A run that has lost its sweep has none. */
function wantedBy(tables: Tables, { id, spec }: Task): [name: string, choices: Target[]][] {
  const { names, sweep: key } = spec.task.targeting as Targeting;
  if (!key) return names.map((name) => [name, choicesFor(tables, name)]);
  const [sweep, unit = ""] = [tables.fleet.sweeps.get(key), tables.runs.get(id)?.unit];
  const mayRun = sweep && !sweep.terms.paused && isNextOn(tables, sweep, unit);
  return [[unit, mayRun ? membersOf(tables, sweep, unit) : []]];
}

/** An ancestor that several of its targets share is charged once, so each can be chosen by itself. */
export function fitOf(tables: Tables, task: Task): Fit {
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
export function orphanTimeOf(tables: Tables, task: Task, targets: Target[]): number | null {
  const { sweep, killOrphansAfter } = task.spec.task.targeting as Targeting;
  const times = targets.flatMap(
    (target) =>
      lineOf(target)
        .flatMap((each) => settingsOf(tables, each).killOrphansAfter ?? [])
        .at(-1) ?? [],
  );
  const ofSweep = tables.fleet.sweeps.get(sweep ?? "")?.terms.killOrphansAfter;
  return ofSweep ?? killOrphansAfter ?? (times.length > 0 ? Math.min(...times) : null);
}

export function chargeFor(tables: Tables, task: Task): Charge {
  const fit = fitOf(tables, task);
  if (!("taken" in fit)) throw new Error(`The targets of task ${task.id} have no room for it.`);
  const { uses } = task.spec.task.targeting as Targeting;
  const targets = fit.taken.map(([, target]) => target);
  const all = [...new Set(targets.flatMap(lineOf))];
  return {
    taken: fit.taken.map(([name, target]) => [name, target.path, isListed(target)]),
    amounts: all.map((target) => [target.path, demandOn(tables, target, uses)]),
    isStarting: all.some((target) => settingsOf(tables, target).rate !== null),
    killOrphansAfter: orphanTimeOf(tables, task, targets),
    orphaned: null,
  };
}

/** Why it could not have that much of the target even if nothing else ran. A limit of no concurrency only makes it wait. */
export function excessOn(tables: Tables, target: Target, uses: Amounts): string | undefined {
  for (const each of lineOf(target)) {
    const demand = demandOn(tables, each, uses);
    const over = settingsOf(tables, each).limits.find(
      ([name, limit]) => name !== CONCURRENCY && amountOf(demand, name) > limit,
    );
    if (!over) continue;
    const asked = formatAmount(over[0], amountOf(demand, over[0]));
    return `it uses ${asked}, but target ${show(each.path)} is limited to ${formatAmount(...over)}. Use less, or raise the limit.`;
  }
  return undefined;
}

export function closureOf(tables: Tables, target: Target): string | undefined {
  const closed = lineOf(target).find((each) =>
    settingsOf(tables, each).limits.some(([name, limit]) => name === CONCURRENCY && limit === 0),
  );
  return closed && `target ${show(closed.path)} is limited to ${CONCURRENCY}=0. Raise the limit.`;
}

/** Why a call with these `uses` is refused, given its choices for each target that it names. */
export function usesProblem(tables: Tables, choices: Target[][], uses: Amounts): string | undefined {
  const known = new Set(choices.flat().flatMap((target) => [...resourcesKnownTo(tables, target)]));
  const [unknown] = uses.find(([name]) => !known.has(name)) ?? [];
  if (unknown !== undefined) {
    const where = `target ${show(choices[0]?.[0]?.path)}`;
    return `it uses ${show(unknown)}, but ${where} knows only ${[...known].join(", ")}. Correct the name, or give it a limit.`;
  }
  const excesses = choices.map((replicas) => replicas.map((target) => excessOn(tables, target, uses)));
  return excesses.find((each) => each.every(Boolean))?.[0];
}

export function unknownTarget(name: string): string {
  return `the target ${show(name)} is unknown. Correct its path, or add it with target().`;
}

/** Why a call is refused. */
export function targetingProblem(tables: Tables, { names, uses }: Targeting): string | undefined {
  if (names.length === 0) return `"uses" and "killOrphansAfter" need the option "target". Give it one.`;
  const choices = names.map((name) => choicesFor(tables, name));
  const unknown = names.find((_, index) => choices[index]?.length === 0);
  return unknown === undefined ? usesProblem(tables, choices, uses) : unknownTarget(unknown);
}

/** Why a call that was accepted cannot run until the targets are changed, if so. */
export function explainStuck(tables: Tables, { names, uses }: Targeting): string | undefined {
  for (const name of names) {
    const choices = choicesFor(tables, name);
    const enabled = choices.filter((target) => isEnabled(tables, target));
    if (choices.length === 0) return `its target ${show(name)} has been removed. Add it again, or cancel the task.`;
    if (enabled.length === 0) return `its target ${show(name)} is disabled. Enable it, or cancel the task.`;
    const excesses = enabled.map((target) => excessOn(tables, target, uses));
    if (excesses.every(Boolean)) return excesses[0];
    const closures = enabled.map((target) => closureOf(tables, target));
    if (closures.every(Boolean)) return closures[0];
  }
  return undefined;
}
