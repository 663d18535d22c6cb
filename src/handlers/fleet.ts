// Each step's work on targets and sweeps: what has changed, what has room again, and whether a task may start.
import type { JobId, Millis } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { fitOf } from "../scheduler/targets.js";
import { leaveLots } from "../state/gates.js";
import { NONE } from "../state/lists.js";
import type { Task } from "../state/records.js";
import { unitOf } from "../state/sweep-filter.js";
import { reopenPiles, review, setProgress } from "../state/sweeps.js";
import type { Progress, Sweep } from "../state/sweeps.js";
import type { Tables } from "../state/tables.js";
import { dropIfUnused, isListed } from "../state/targets.js";
import { park } from "../state/tasks.js";
import { advanceGate, wakeLots } from "./gates.js";
import { judgeOrphans } from "./orphans.js";
import type { Outbox } from "./outbox.js";
import { awaitRun, isAhead, offerRuns, onRunSettled, withdraw } from "./runs.js";

/** These chores take their turns on the agenda as one job's would. */
const FLEET = "targets" as JobId;

/** The empty path stands for all targets. */
function* reviewBelow(tables: Tables, paths: Set<string>, sweeps: () => Iterable<Sweep>): Generator<void> {
  const { fleet } = tables;
  if (paths.delete("")) for (const path of fleet.targets.keys()) paths.add(path);
  for (const path of paths) {
    const target = fleet.targets.get(path);
    const unit = target ? unitOf(tables, target) : path;
    for (const sweep of sweeps())
      for (const name of unit === path ? [path] : [path, unit]) review(tables, sweep, name, true);
    for (const child of target?.children ?? NONE) paths.add(child.path);
    if (target && (target.piles || !isListed(target))) fleet.stirred.add(target);
    yield;
  }
  fleet.reviews--;
}

/** Has the sweep find its targets. */
export function scanFor(tables: Tables, sweep: Sweep): void {
  tables.fleet.reviews++;
  tables.agenda.add(
    FLEET,
    reviewBelow(tables, new Set([""]), () => (tables.sweeps.holds(sweep) ? [sweep] : NONE)),
  );
}

function forgottenIn(tables: Tables, { done, setbacks }: Progress): string[] {
  return [...done, ...setbacks.map(([key]) => key)].filter((key) => !tables.fleet.sweeps.has(key));
}

/** Has the progress of deleted sweeps removed. */
export function purgeProgress(tables: Tables): void {
  function* purge(): Generator<void> {
    for (const id of [...tables.progress.values()].map((row) => row.id)) {
      const row = tables.progress.get(id);
      for (const key of row ? forgottenIn(tables, row) : NONE) setProgress(tables, key, id, null);
      yield;
    }
  }
  tables.agenda.add(FLEET, purge());
}

/** After a load. Its reviews change no row, so they are done at once. */
export function* resumeFleet(tables: Tables, out: Outbox): Generator<void> {
  const { fleet } = tables;
  for (const run of tables.runs.values()) {
    const task = tables.tasks.get(run.id);
    if (task && isAhead(task)) (fleet.sweeps.get(run.sweep) as Sweep).offer = task;
    yield awaitRun(tables, run, out);
  }
  fleet.changed.clear();
  fleet.nextOrphanAt = 0;
  fleet.reviews++;
  yield* reviewBelow(tables, new Set([""]), () => tables.sweeps.values());
  if ([...tables.progress.values()].some((row) => forgottenIn(tables, row).length > 0)) purgeProgress(tables);
}

function absorbChanges(tables: Tables): void {
  const { fleet } = tables;
  fleet.reviews++;
  tables.agenda.add(
    FLEET,
    reviewBelow(tables, fleet.changed, () => tables.sweeps.values()),
  );
  fleet.changed = new Set();
  fleet.nextOrphanAt = 0;
  for (const gate of fleet.gates.values()) {
    leaveLots(tables, gate);
    fleet.stirredGates.add(gate);
  }
}

/** What may leave chores and settled objects behind, and so comes before they are worked off. */
export function tendFleet(tables: Tables, spend: () => boolean, out: Outbox): void {
  const { fleet } = tables;
  if (fleet.changed.size > 0) absorbChanges(tables);
  while ((fleet.alarms.peek()?.at ?? Infinity) <= tables.now && spend()) fleet.alarms.pop()?.ring();
  if (fleet.nextOrphanAt <= tables.now) judgeOrphans(tables, out);
  for (const run of fleet.settledRuns) {
    if (!spend()) return;
    fleet.settledRuns.delete(run);
    onRunSettled(tables, run, out);
  }
}

function hasMoved({ fleet }: Tables): boolean {
  return fleet.stirred.size + fleet.stirredGates.size > 0 || fleet.mayOffer;
}

/** Brings before the scheduler what has room on its targets, up to the step's weight `limit`. */
export function releaseWork(tables: Tables, limit: number, out: Outbox): void {
  const { fleet } = tables;
  const spend = (): boolean => (out.weight += RECORD_WEIGHT / 8) < limit;
  while (hasMoved(tables) && spend()) {
    // Those that have waited go first.
    for (const target of fleet.stirred) {
      fleet.stirred.delete(target);
      wakeLots(tables, target, out);
      reopenPiles(tables, target);
      dropIfUnused(tables, target);
    }
    for (const gate of fleet.stirredGates) {
      fleet.stirredGates.delete(gate);
      advanceGate(tables, gate, out);
    }
    if (fleet.mayOffer) offerRuns(tables, spend, out);
  }
}

/** Whether the scheduler's choice may start. If its targets have filled up meanwhile, it goes back to waiting. */
export function mayStart(tables: Tables, task: Task, out: Outbox): boolean {
  const { fleet } = tables;
  const key = task.spec.task.targeting?.sweep;
  if ("taken" in fitOf(tables, task)) {
    const sweep = fleet.sweeps.get(key ?? "");
    if (sweep) sweep.turn = ++fleet.turns;
    return true;
  }
  out.weight += RECORD_WEIGHT;
  if (key) withdraw(tables, task, out);
  else park(tables, task);
  return false;
}

/** When a step next has something to do about them. */
export function fleetDueAt(tables: Tables): Millis {
  const { alarms, nextOrphanAt, settledRuns } = tables.fleet;
  return hasMoved(tables) || settledRuns.size > 0 ? tables.now : Math.min(alarms.peek()?.at ?? Infinity, nextOrphanAt);
}
