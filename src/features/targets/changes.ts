// Each step's work on targets: what has changed, and what has room again.
import type { StepOutput } from "../../handlers/step-output.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { NONE } from "../../state/lists.js";
import { judgeOrphans } from "./orphans.js";
import { advanceWaitQueue, wakeBlockedLists } from "./parking.js";
import type { TargetTables } from "./state.js";
import { dropIfUnused, isListed, unitOf } from "./tree.js";
import { leaveBlockedLists } from "./wait-queues.js";

/** These cascades take their turns in the cascade queue as one job's would. */
export const TARGETS_JOB = "targets" as JobId;

/** The empty path stands for all targets. */
function* reviewBelow(tables: TargetTables, paths: Set<string>, review: (unit: string) => void): Generator<void> {
  const { targetIndex } = tables;
  if (paths.delete("")) for (const path of targetIndex.targets.keys()) paths.add(path);
  for (const path of paths) {
    const target = targetIndex.targets.get(path);
    const unit = target ? unitOf(tables, target) : path;
    review(path);
    if (unit !== path) review(unit);
    for (const child of target?.children ?? NONE) paths.add(child.path);
    if (target && (target.blockedTargets || !isListed(target))) targetIndex.dirtyTargets.add(target);
    yield;
  }
  targetIndex.reviews--;
}

/** Has `review` called for each unit at or below the paths, in slices. */
export function startReview(tables: TargetTables, paths: Set<string>, review: (unit: string) => void): void {
  tables.targetIndex.reviews++;
  tables.cascades.add(TARGETS_JOB, reviewBelow(tables, paths, review));
}

/** Its reviews change no row, so they are done at once. */
export function resumeTargets(tables: TargetTables): Iterable<void> {
  const { targetIndex } = tables;
  targetIndex.changed.clear();
  targetIndex.nextOrphanAt = 0;
  targetIndex.reviews++;
  return reviewBelow(tables, new Set([""]), (unit) => tables.sweeper?.review(tables, unit));
}

function absorbChanges(tables: TargetTables): void {
  const { targetIndex } = tables;
  startReview(tables, targetIndex.changed, (unit) => tables.sweeper?.review(tables, unit));
  targetIndex.changed = new Set();
  targetIndex.nextOrphanAt = 0;
  for (const queue of targetIndex.waitQueues.values()) {
    leaveBlockedLists(tables, queue);
    targetIndex.dirtyQueues.add(queue);
  }
}

export function absorbTargetChanges(tables: TargetTables, out: StepOutput, spend: () => boolean): void {
  const { targetIndex } = tables;
  if (targetIndex.changed.size > 0) absorbChanges(tables);
  while ((targetIndex.alarms.peek()?.at ?? Infinity) <= tables.now && spend()) targetIndex.alarms.pop()?.ring();
  if (targetIndex.nextOrphanAt <= tables.now) judgeOrphans(tables, out);
}

function hasMoved({ targetIndex }: TargetTables): boolean {
  return targetIndex.dirtyTargets.size + targetIndex.dirtyQueues.size > 0 || targetIndex.mayOffer;
}

/** Brings before the scheduler what has room on its targets, up to the step's weight `limit`. */
export function releaseWork(tables: TargetTables, limit: number, out: StepOutput): void {
  if (!hasMoved(tables)) return;
  const { targetIndex, sweeper } = tables;
  const spend = (): boolean => (out.weight += RECORD_WEIGHT / 8) < limit;
  while (hasMoved(tables) && spend()) {
    // Those that have waited go first.
    for (const target of targetIndex.dirtyTargets) {
      targetIndex.dirtyTargets.delete(target);
      wakeBlockedLists(tables, target, out);
      sweeper?.onRoom(tables, target);
      dropIfUnused(tables, target);
    }
    for (const queue of targetIndex.dirtyQueues) {
      targetIndex.dirtyQueues.delete(queue);
      advanceWaitQueue(tables, queue, out);
    }
    if (targetIndex.mayOffer) sweeper?.offerRuns(tables, spend, out);
  }
}

/** When a step next has something to do about them. */
export function targetsDueAt(tables: TargetTables): Millis {
  const { alarms, nextOrphanAt } = tables.targetIndex;
  return hasMoved(tables) ? tables.now : Math.min(alarms.peek()?.at ?? Infinity, nextOrphanAt);
}
