// Finds a task that cannot start because its own ancestor keeps what it needs.
import { amountOf, formatAmount, ONE } from "../protocol/resources.js";
import { CONCURRENCY } from "../protocol/targets.js";
import { show } from "../protocol/units.js";
import type { Reason } from "../protocol/views.js";
import { booksOf, chargeOf } from "../state/ledger.js";
import { limitOf } from "../state/quotas.js";
import type { Books } from "../state/quotas.js";
import type { Account, Attempt, Ready, Task } from "../state/records.js";
import { Tables } from "../state/tables.js";
import { fitOf } from "./targets.js";

const SEARCHED_ANCESTORS = 1000;

function blame({ task: { id, spec } }: Attempt, what: string): Reason {
  return {
    kind: "ancestor",
    text: `It needs ${what}, which its own ancestor ${show(spec.task.name)} (${id}) holds until it ends.`,
    remedy: "If the ancestor waits for it, neither ends. Return its ref instead of calling get(), or provide more.",
  };
}

function overTargets(tables: Tables, task: Task, ancestors: Attempt[]): Reason | undefined {
  const fit = fitOf(tables, task);
  if (!("blockers" in fit)) return undefined;
  const paths = fit.blockers.map(({ path }) => path);
  const holding = ancestors.filter(({ charge }) => charge?.amounts.some(([path]) => paths.includes(path)));
  // Another's end may make room.
  const isOnlyTheirs = fit.blockers.every(({ used }) => (used?.get(CONCURRENCY) ?? 0) <= holding.length * ONE);
  return holding[0] && isOnlyTheirs ? blame(holding[0], `room on target ${show(paths[0])}`) : undefined;
}

function overResources({ task, lane: { shape, job } }: Ready, ancestors: Attempt[]): Reason | undefined {
  const accounts = shape.bundles ?? shape.capable;
  for (const [name, amount] of task.spec.task.demand) {
    const keptBy = ({ allocation }: Attempt, books?: Books): number =>
      allocation && (!books || booksOf(allocation).includes(books)) ? amountOf(chargeOf(allocation), name) : 0;
    const keeping = ancestors.filter((each) => keptBy(each) > 0);
    if (!keeping[0]) continue;
    const keptIn = (books: Books): number => keeping.reduce((sum, each) => sum + keptBy(each, books), 0);
    const isCrowdedOut = (account: Account): boolean => (account.capacity.get(name) ?? 0) - keptIn(account) < amount;
    const isStuck =
      (accounts.size <= keeping.length && [...accounts].every(isCrowdedOut)) ||
      job.limits.some((quota) => limitOf(quota, name) - keptIn(quota) < amount);
    if (isStuck) return blame(keeping[0], formatAmount(name, amount));
  }
  return undefined;
}

/** A task in `get` keeps all but its CPU, and an actor keeps that too. */
export function explainStandoff(tables: Tables, task: Task): Reason | undefined {
  const ancestors: Attempt[] = [];
  for (let each = task.parent, step = 0; each && step < SEARCHED_ANCESTORS; each = each.parent, step++)
    if (each.state.kind === "assigned") ancestors.push(each.state.attempt);
  if (task.state.kind === "parked") return overTargets(tables, task, ancestors);
  return task.state.kind === "ready" ? overResources(task.state, ancestors) : undefined;
}
