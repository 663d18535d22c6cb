// Why a call is refused by its targets, or cannot run until they are changed.
import type { TaskSpec } from "../../protocol/options.js";
import { amountOf, formatAmount, type Amounts } from "../../protocol/resources.js";
import { CONCURRENCY, type Targeting } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import { demandOn } from "./charges.js";
import type { Target, TargetTables } from "./state.js";
import { ancestryOf, choicesFor, isEnabled, resourcesKnownTo, settingsOf } from "./tree.js";

/** Why it could not have that much of the target even if nothing else ran. A limit of no concurrency only makes it wait. */
export function excessOn(tables: TargetTables, target: Target, uses: Amounts): string | undefined {
  for (const each of ancestryOf(target)) {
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

export function explainClosed(tables: TargetTables, target: Target): string | undefined {
  const closed = ancestryOf(target).find((each) =>
    settingsOf(tables, each).limits.some(([name, limit]) => name === CONCURRENCY && limit === 0),
  );
  return closed && `target ${show(closed.path)} is limited to ${CONCURRENCY}=0. Raise the limit.`;
}

/** Why a call with these `uses` is refused, given its choices for each target that it names. */
export function usesProblem(tables: TargetTables, choices: Target[][], uses: Amounts): string | undefined {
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
function targetingProblem(tables: TargetTables, { names, uses }: Targeting): string | undefined {
  if (names.length === 0) return `"uses" and "killOrphansAfter" need the option "target". Give it one.`;
  const choices = names.map((name) => choicesFor(tables, name));
  const unknown = names.find((_, index) => choices[index]?.length === 0);
  return unknown === undefined ? usesProblem(tables, choices, uses) : unknownTarget(unknown);
}

/** Why a call that was accepted cannot run until the targets are changed, if so. */
export function explainStuck(tables: TargetTables, { names, uses }: Targeting): string | undefined {
  for (const name of names) {
    const choices = choicesFor(tables, name);
    const enabled = choices.filter((target) => isEnabled(tables, target));
    if (choices.length === 0) return `its target ${show(name)} has been removed. Add it again, or cancel the task.`;
    if (enabled.length === 0) return `its target ${show(name)} is disabled. Enable it, or cancel the task.`;
    const excesses = enabled.map((target) => excessOn(tables, target, uses));
    if (excesses.every(Boolean)) return excesses[0];
    const closures = enabled.map((target) => explainClosed(tables, target));
    if (closures.every(Boolean)) return closures[0];
  }
  return undefined;
}

export function callProblem(tables: TargetTables, { name, targeting }: TaskSpec): string | undefined {
  const problem = targeting && targetingProblem(tables, targeting);
  return problem && `The call of ${show(name)} is refused: ${problem}`;
}
