// Tells a driver of a task that waits in `get` while it keeps what its own child needs.
import { subjectOf } from "../protocol/options.js";
import { CPU } from "../protocol/resources.js";
import { explainStandoff } from "../scheduler/standoffs.js";
import { NONE } from "../state/lists.js";
import type { Attempt, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { Outbox } from "./outbox.js";
import { warnOnce } from "./warnings.js";

const CHILDREN_LOOKED_AT = 8;

/** A waiting task lends its CPU, so a child that needs nothing else is never held up by it. */
function needsMoreThanCpu({ spec: { task } }: Task): boolean {
  return task.targeting !== undefined || task.demand.some(([name]) => name !== CPU);
}

export function warnOfStandoff(tables: Tables, { task }: Attempt, out: Outbox): void {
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
