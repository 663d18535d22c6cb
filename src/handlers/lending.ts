// An attempt that waits in `get` lends its CPU out, and has it back ahead of new work.
import type { Millis } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import { stepsAside } from "../protocol/spec-traits.js";
import { expectedOn, observeDuration } from "../scheduler/durations.js";
import { OpenQueues } from "../scheduler/queueing.js";
import { amountOf, CPU } from "../protocol/resources.js";
import { allocateBeside, lendIfWaiting, reclaim, seal } from "../state/ledger.js";
import { NONE } from "../state/lists.js";
import { headroomOf, isOnlyLasting, type Quota } from "../state/quotas.js";
import type { Allocation, Attempt } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { joinAllocation, leaveAllocation, setAttemptPhase, setInLine } from "../state/tasks.js";
import type { StepOutput } from "./step-output.js";

function moveTo(tables: Tables, attempt: Attempt, allocation: Allocation, expected: Millis): void {
  leaveAllocation(tables, attempt);
  attempt.expected = expected;
  joinAllocation(tables.attempts.edit(attempt), allocation);
}

export function onBlocked(tables: Tables, attempt: Attempt, { idle, isLate }: MessageOf<"blocked">): void {
  const { allocation, phase, watches, task } = attempt;
  if (!allocation || allocation.lent || phase !== "started") return;
  if (isLate) seal(allocation);
  // Whatever queues behind a task that keeps its place comes straight back.
  if (!stepsAside(task.spec.task)) observeDuration(task, Infinity);
  else if (allocation.attempts > 1) moveTo(tables, attempt, allocateBeside(tables, allocation), Infinity);
  setAttemptPhase(tables, attempt, idle || watches?.size ? "blocked" : "resuming");
  lendIfWaiting(tables, attempt.allocation as Allocation);
}

export function onResume(tables: Tables, attempt: Attempt): void {
  if (attempt.phase === "blocked") setAttemptPhase(tables, attempt, "resuming");
}

function cpuWantedBy({ lent, bundle, taskSet }: Allocation): number {
  return lent && !bundle ? amountOf(taskSet.shape.demand, CPU) : 0;
}

/** A lowered max stops no task that has begun: one that no longer fits goes on when it is the only one. */
function givesBack(quota: Quota, cpu: number): boolean {
  return cpu <= headroomOf(quota, CPU, false) || (quota.wanted === 0 && isOnlyLasting(quota));
}

/** In the order of asking. One that its quota keeps waiting must not keep its node from other tenants meanwhile. */
function lineUpByQuota(tables: Tables): void {
  for (const quota of tables.wantedQuotas) quota.wanted = 0;
  tables.wantedQuotas.clear();
  for (const attempt of tables.resuming) {
    const allocation = attempt.allocation as Allocation;
    const cpu = cpuWantedBy(allocation);
    const limits = cpu > 0 ? allocation.taskSet.job.limits : NONE;
    const isAllowed = limits.every((quota) => givesBack(quota, cpu));
    setInLine(tables, attempt, allocation, isAllowed);
    for (const quota of limits) {
      quota.wanted += cpu;
      tables.wantedQuotas.add(quota);
    }
  }
}

/** Infinity if it needs an allocation to itself. */
function expectedAfterWait({ node, task, allocation }: Attempt): Millis {
  return stepsAside(task.spec.task) && !allocation?.isPreempted ? expectedOn(node, task) : Infinity;
}

/** Gives it its own CPU, or if it is short a place in the queue of another. False if there is neither. */
function giveCpu(tables: Tables, attempt: Attempt, queues: OpenQueues): boolean {
  const own = attempt.allocation as Allocation;
  const expected = expectedAfterWait(attempt);
  if (reclaim(tables, own)) {
    if (expected === Infinity || own.attempts > 1) return true;
    own.load = attempt.expected = expected;
    own.taskSet.open.add(own);
    queues.add(own);
    return true;
  }
  const other = expected < Infinity && queues.shortestBeside(own);
  if (other) moveTo(tables, attempt, other, expected);
  return Boolean(other);
}

export function resumeAttempts(tables: Tables, out: StepOutput): void {
  if (tables.hasQuotas) lineUpByQuota(tables);
  if (tables.contested.size === 0) return;
  const queues = new OpenQueues(tables);
  for (const account of tables.contested) {
    for (const attempt of account.resuming) {
      const cpu = cpuWantedBy(attempt.allocation as Allocation);
      if (!giveCpu(tables, attempt, queues)) break;
      const { id, taskSet } = attempt.allocation as Allocation;
      for (const quota of taskSet.job.limits) quota.wanted -= cpu;
      setAttemptPhase(tables, attempt, "started");
      out.order(attempt.node, { type: "resumed", allocation: id, attempt: attempt.id });
    }
  }
}
