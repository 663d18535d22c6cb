// Attempts whose target or sweep has been taken away. They stay charged, and are killed only if that was asked for.
import type { Targeting } from "../protocol/targets.js";
import { formatDuration, show } from "../protocol/units.js";
import { orphanTimeOf } from "../scheduler/targets.js";
import type { Charge } from "../state/charges.js";
import type { Attempt, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { choicesFor, isEnabled, isListed, targetAt } from "../state/targets.js";
import { isStopping } from "../state/tasks.js";
import { cancelTree } from "./cancelling.js";
import type { Outbox } from "./outbox.js";
import { removeRun } from "./runs.js";

/** `isGone` says that its settings have gone too, so that those which the attempt recorded still hold. */
function causeOf(tables: Tables, task: Task, { taken }: Charge): { cause: string; isGone: boolean } | undefined {
  const { sweep: key } = task.spec.task.targeting as Targeting;
  const sweep = tables.fleet.sweeps.get(key ?? "");
  if (key && !sweep) return { cause: "its sweep was deleted", isGone: true };
  for (const [name, , wasListed] of taken) {
    const choices = choicesFor(tables, name).filter((target) => !wasListed || isListed(target));
    if (choices.some((target) => isEnabled(tables, target))) continue;
    const isGone = choices.length === 0;
    return { cause: `its target ${show(name)} was ${isGone ? "removed" : "disabled"}`, isGone };
  }
  return sweep?.terms.paused ? { cause: "its sweep was paused", isGone: false } : undefined;
}

function kill(tables: Tables, task: Task, why: string, out: Outbox): void {
  // Without its row, the run counts as no failure.
  const run = tables.runs.get(task.id);
  if (run) removeRun(tables, run, out);
  cancelTree(tables, task, why, true, out);
}

function judge(tables: Tables, attempt: Attempt, charge: Charge, out: Outbox): void {
  const { task } = attempt;
  const { cause, isGone = false } = causeOf(tables, task, charge) ?? {};
  const targets = charge.taken.map(([, path]) => targetAt(tables, path));
  const patience = (isGone ? charge.killOrphansAfter : null) ?? orphanTimeOf(tables, task, targets);
  const at = charge.orphaned?.at ?? tables.now;
  if (cause !== charge.orphaned?.cause || patience !== charge.killOrphansAfter) tables.attempts.touch(attempt);
  charge.killOrphansAfter = patience;
  charge.orphaned = cause === undefined ? null : { at, cause };
  if (cause === undefined || patience === null || isStopping(attempt)) return;
  if (at + patience <= tables.now) kill(tables, task, ` as an orphan: ${cause} ${formatDuration(patience)} ago`, out);
  else tables.fleet.nextOrphanAt = Math.min(tables.fleet.nextOrphanAt, at + patience);
}

/** It looks at what runs, however much waits. */
export function judgeOrphans(tables: Tables, out: Outbox): void {
  tables.fleet.nextOrphanAt = Infinity;
  for (const attempt of tables.fleet.charged) judge(tables, attempt, attempt.charge as Charge, out);
}
