import type { Lister } from "../../handlers/listers.js";
import type { TaskId } from "../../protocol/ids.js";
import type { Rows } from "../../protocol/lists.js";
import type { SweepStatus } from "../../protocol/sweeps.js";
import type { TargetStatus } from "../../protocol/targets.js";
import { unscoped } from "../../state/scopes.js";
import { NO_SWEEPS } from "../targets/views.js";
import { isOffered } from "../targets/wait-queues.js";
import { hasPendingReviews, retryStateOf } from "./progress.js";
import type { Run, Sweep, SweepTables } from "./state.js";

const SHOWN_FAILURES = 20;

export function sweepStatus(tables: SweepTables, sweep: Sweep): SweepStatus {
  const { id, spec, terms, unitStates, counts, runs } = sweep;
  const [queue, name] = unscoped(id);
  const { done, failed, backingOff } = counts;
  const awaitsNode = ({ id: task, unit }: Run): boolean =>
    unitStates.has(unit) && isOffered(tables.tasks.get(task) ?? null);
  const running = counts.running - [...runs.values()].filter(awaitsNode).length;
  const isCurrent = !hasPendingReviews(tables);
  const failures: SweepStatus["failures"] = [];
  for (const target of sweep.troubled) {
    const [, count = 0, retryAt = null, cause = ""] = retryStateOf(tables, sweep, target) ?? [];
    if (failures.push({ target, count, cause, retryAt }) === SHOWN_FAILURES) break;
  }
  return {
    name,
    queue,
    partition: tables.setup.partition,
    task: spec.name,
    targets: terms.targets,
    fraction: terms.fraction,
    priority: terms.priority,
    state: isCurrent && done + failed === unitStates.size ? "ended" : terms.paused ? "paused" : "running",
    total: unitStates.size,
    waiting: unitStates.size - running - backingOff - done - failed,
    running,
    backingOff,
    done,
    failed,
    failures,
  };
}

export function countsOn(tables: SweepTables, unit: string): TargetStatus["sweeps"] {
  const counts = { ...NO_SWEEPS };
  for (const { unitStates, runs } of tables.sweeps.values()) {
    const state = unitStates.get(unit);
    const awaitsNode = state === "running" && isOffered(tables.tasks.get(runs.get(unit)?.id as TaskId) ?? null);
    if (state) counts[state === "due" || state === "held" || awaitsNode ? "waiting" : state]++;
  }
  return counts;
}

export const sweepList: Lister<SweepTables, Sweep, Rows["sweeps"]> = {
  items: (tables) => tables.sweeps.values(),
  row: sweepStatus,
  facets: (tables, sweep) => ({
    id: sweep.id,
    name: unscoped(sweep.id)[1],
    state: sweepStatus(tables, sweep).state,
    job: sweep.job,
  }),
};
