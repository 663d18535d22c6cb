// Recomputes the books from the rows and names every difference. For tests and `heddle check`, not for scheduling.
import type { Tables } from "../tables.js";
import { checkLedger } from "./ledger.js";
import { checkHandles, checkObjects, checkWaiters } from "./objects.js";
import { checkTasks } from "./tasks.js";

/** One sentence for each breach. Some rules hold only while no cascade is under way, and are checked only then. */
export function checkInvariants(tables: Tables): string[] {
  const atRest = tables.cascades.isEmpty;
  return [
    ...checkObjects(tables, atRest),
    ...checkTasks(tables, atRest),
    ...checkLedger(tables),
    ...(atRest ? [...checkHandles(tables), ...checkWaiters(tables)] : []),
    ...tables.features.list.flatMap(({ check }) => [...(check?.(tables, atRest) ?? [])]),
  ];
}
