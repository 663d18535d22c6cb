// Applies the scheduler's decisions.
import TinyQueue from "tinyqueue";
import { decide } from "../scheduler/decide.js";
import type { Decision } from "../scheduler/decisions.js";
import { explainUnfit } from "../scheduler/unfit.js";
import { allocate, seal } from "../state/ledger.js";
import { reserve, unreserve } from "../state/reservations.js";
import type { Tables } from "../state/tables.js";
import { assign } from "./assigning.js";
import { runAgain } from "./attempts.js";
import { prefetchBehind } from "./prefetching.js";
import type { StepOutput } from "./step-output.js";
import { warnOnce } from "./warnings.js";

function apply(tables: Tables, decision: Decision, out: StepOutput): void {
  switch (decision.kind) {
    case "start": {
      const { entry, node } = decision;
      assign(tables, entry.task, allocate(tables, entry.taskSet, node), out);
      return void (entry.task.inputs.length > 0 && prefetchBehind(tables, entry.taskSet, node, out));
    }
    case "queue":
      return assign(tables, decision.entry.task, decision.allocation, out);
    case "chain":
      return assign(tables, decision.task, decision.allocation, out);
    case "linger":
      decision.entry.linger = decision.until;
      return tables.timers.push({ at: decision.until, task: decision.entry.task, state: decision.entry });
    case "replace": {
      const { entry } = decision;
      return assign(tables, entry.task, allocate(tables, entry.taskSet, decision.vacate(out)), out);
    }
    case "reserve":
      return reserve(tables, decision.reservation);
    case "unreserve":
      return unreserve(tables, [decision.reservation]);
    case "postpone":
      return void (decision.taskSet.servedAt = tables.now);
    case "seal":
      return seal(decision.allocation);
    case "unfit": {
      const { task, taskSet } = decision.entry;
      return warnOnce(tables, taskSet.job, taskSet.shape.key, () => explainUnfit(tables, task), out);
    }
  }
}

/** Ends backoffs, and waits for busy nodes, that are due. */
export function fireTimers(tables: Tables, out: StepOutput, spend: () => boolean): void {
  for (let timer = tables.timers.peek(); timer && spend(); timer = tables.timers.peek()) {
    const { at, task, state } = timer;
    if (task.state === state && at > tables.now) return;
    tables.timers.pop();
    if (task.state !== state) continue;
    if (state.kind === "ready") state.taskSet.queue.push(state, state.taskSet.ready);
    else runAgain(tables, task, out);
  }
}

/** The timer of a task that has gone on early would stay in memory until its time, which may be days away. */
export function dropVoidTimers(tables: Tables): void {
  const { timers, taskCounts } = tables;
  if (timers.length < 1000 + 2 * (taskCounts.delayed + taskCounts.ready)) return;
  tables.timers = new TinyQueue(
    timers.data.filter(({ task, state }) => task.state === state),
    (a, b) => a.at - b.at,
  );
}

/** Gives false if it stopped at the step's weight `limit`. */
function applyPass(tables: Tables, limit: number, out: StepOutput): boolean {
  const { hooks } = tables;
  for (const decision of decide(tables)) {
    const isStart = decision.kind === "start" || decision.kind === "queue" || decision.kind === "replace";
    if (!isStart || !hooks.holdBack(tables, decision.entry.task, out)) apply(tables, decision, out);
    if (isStart) hooks.release(tables, limit, out);
    if (out.weight >= limit) return false;
  }
  return true;
}

/** Gives false if it stopped with decisions left to take. */
export function dispatchTasks(tables: Tables, out: StepOutput): boolean {
  const { backlog, reservations, chains, policy } = tables;
  const limit = out.weight + policy.stepWeight;
  // A pass does not see the jobs whose tasks were released after it began.
  for (let seen = -1; seen < tables.offered && backlog.size + reservations.size + chains.size > 0;) {
    seen = tables.offered;
    if (!applyPass(tables, limit, out)) return false;
  }
  return true;
}
