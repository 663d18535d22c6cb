// Finds a task that cannot start because its own ancestor keeps what it needs, and tells its driver.
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import { amountOf, CPU, formatAmount, ONE } from "../../protocol/resources.js";
import { CONCURRENCY } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import type { Reason } from "../../protocol/views.js";
import { booksOf, chargeOf } from "../../state/ledger.js";
import { NONE } from "../../state/lists.js";
import { limitOf, type Books } from "../../state/quotas.js";
import type { Account, Attempt, Ready, Task } from "../../state/records.js";
import { fitOf } from "../targets/fit.js";
import type { DeadlockTables } from "./state.js";

const SEARCHED_ANCESTORS = 1000;

function blame({ task: { id, spec } }: Attempt, what: string): Reason {
  return {
    kind: "ancestor",
    text: `It needs ${what}, which its own ancestor ${show(spec.task.name)} (${id}) holds until it ends.`,
    remedy: "If the ancestor waits for it, neither ends. Return its ref instead of calling get(), or provide more.",
  };
}

function overTargets(tables: DeadlockTables, task: Task, ancestors: Attempt[]): Reason | undefined {
  const fit = fitOf(tables, task);
  if (!("blockers" in fit) || fit.blockers.some(({ path }) => tables.pauses.has(path))) return undefined;
  const paths = fit.blockers.map(({ path }) => path);
  const holding = ancestors.filter(({ charge }) => charge?.amounts.some(([path]) => paths.includes(path)));
  // Another's end may make room.
  const isOnlyTheirs = fit.blockers.every(({ used }) => (used?.get(CONCURRENCY) ?? 0) <= holding.length * ONE);
  return holding[0] && isOnlyTheirs ? blame(holding[0], `room on target ${show(paths[0])}`) : undefined;
}

function overResources({ task, taskSet: { shape, job } }: Ready, ancestors: Attempt[]): Reason | undefined {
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
export function explainStandoff(tables: DeadlockTables, task: Task): Reason | undefined {
  const ancestors: Attempt[] = [];
  for (let each = task.parent, step = 0; each && step < SEARCHED_ANCESTORS; each = each.parent, step++)
    if (each.state.kind === "assigned") ancestors.push(each.state.attempt);
  if (task.state.kind === "parked") return overTargets(tables, task, ancestors);
  return task.state.kind === "ready" ? overResources(task.state, ancestors) : undefined;
}

const CHILDREN_LOOKED_AT = 8;

/** A waiting task lends its CPU, so a child that needs nothing else is never held up by it. */
function needsMoreThanCpu({ spec: { task } }: Task): boolean {
  return task.targeting !== undefined || task.demand.some(([name]) => name !== CPU);
}

export function warnOfStandoff(tables: DeadlockTables, { task }: Attempt, out: StepOutput): void {
  let left = CHILDREN_LOOKED_AT;
  for (const child of task.children ?? NONE) {
    if (left-- === 0) return;
    const reason = needsMoreThanCpu(child) && explainStandoff(tables, child);
    if (!reason) continue;
    const subject = subjectOf(child.spec.task);
    const explain = (): string => `${subject} is waiting. ${reason.text} ${reason.remedy}`;
    return warnOnce(tables, task.spec.job, `standoff of ${subject}`, explain, out);
  }
}
