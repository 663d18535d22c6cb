// Attempts whose target or sweep has been taken away. They stay charged, and are killed only if that was asked for.
import { cancelTree } from "../../handlers/cancelling.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Targeting } from "../../protocol/targets.js";
import { formatDuration, show } from "../../protocol/units.js";
import type { Attempt, Charge, Task } from "../../state/records.js";
import { isStopping } from "../../state/tasks.js";
import { orphanTimeOf } from "./fit.js";
import type { TargetTables } from "./state.js";
import { choicesFor, isEnabled, isListed, targetAt } from "./tree.js";

/** `isGone` says that its settings have gone too, so that those which the attempt recorded still hold. */
function causeOf(tables: TargetTables, task: Task, { taken }: Charge): { cause: string; isGone: boolean } | undefined {
  const { sweep: key } = task.spec.task.targeting as Targeting;
  const terms = tables.sweeper?.termsOf(tables, key ?? "");
  if (key && !terms) return { cause: "its sweep was deleted", isGone: true };
  for (const [name, , wasListed] of taken) {
    const choices = choicesFor(tables, name).filter((target) => !wasListed || isListed(target));
    if (choices.some((target) => isEnabled(tables, target))) continue;
    const isGone = choices.length === 0;
    return { cause: `its target ${show(name)} was ${isGone ? "removed" : "disabled"}`, isGone };
  }
  return terms?.paused ? { cause: "its sweep was paused", isGone: false } : undefined;
}

function kill(tables: TargetTables, task: Task, why: string, out: StepOutput): void {
  tables.sweeper?.forget(tables, task, out);
  cancelTree(tables, task, why, true, out);
}

function judge(tables: TargetTables, attempt: Attempt, charge: Charge, out: StepOutput): void {
  const { task } = attempt;
  const { cause, isGone = false } = causeOf(tables, task, charge) ?? {};
  const targets = charge.taken.map(([, path]) => targetAt(tables, path));
  const patience = (isGone ? charge.killOrphansAfter : null) ?? orphanTimeOf(tables, task, targets);
  const at = charge.orphaned?.at ?? tables.now;
  if (cause !== charge.orphaned?.cause || patience !== charge.killOrphansAfter) {
    const stored = tables.attempts.editPart(attempt, charge);
    stored.killOrphansAfter = patience;
    stored.orphaned = cause === undefined ? null : { at, cause };
  }
  if (cause === undefined || patience === null || isStopping(attempt)) return;
  if (at + patience <= tables.now) kill(tables, task, ` as an orphan: ${cause} ${formatDuration(patience)} ago`, out);
  else tables.targetIndex.nextOrphanAt = Math.min(tables.targetIndex.nextOrphanAt, at + patience);
}

/** It looks at what runs, however much waits. */
export function judgeOrphans(tables: TargetTables, out: StepOutput): void {
  tables.targetIndex.nextOrphanAt = Infinity;
  for (const attempt of tables.targetIndex.charged) judge(tables, attempt, attempt.charge as Charge, out);
}
