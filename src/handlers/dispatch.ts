// Applies the scheduler's decisions.
import { decideCalls } from "../scheduler/actors.js";
import { decide } from "../scheduler/decide.js";
import type { Decision } from "../scheduler/decide.js";
import { explainUnfit } from "../scheduler/unfit.js";
import { allocate, seal } from "../state/ledger.js";
import type { Task } from "../state/records.js";
import { reserve, unreserve } from "../state/reservations.js";
import type { Tables } from "../state/tables.js";
import { assign, assignCall } from "./assigning.js";
import { runAgain } from "./attempts.js";
import { mayStart, releaseWork } from "./fleet.js";
import { takePlaceholder } from "./gangs.js";
import { resumeAttempts } from "./lending.js";
import type { Outbox } from "./outbox.js";
import { prefetchBehind } from "./prefetching.js";
import { warnOnce } from "./warnings.js";

function apply(tables: Tables, decision: Decision, out: Outbox): void {
  switch (decision.kind) {
    case "start": {
      const { entry, node } = decision;
      assign(tables, entry.task, allocate(tables, entry.lane, node), out);
      return void (entry.task.inputs.length > 0 && prefetchBehind(tables, entry.lane, node, out));
    }
    case "queue":
      return assign(tables, decision.entry.task, decision.allocation, out);
    case "chain":
      return assign(tables, decision.task, decision.allocation, out);
    case "linger":
      decision.entry.linger = decision.until;
      return tables.timers.push({ at: decision.until, task: decision.entry.task, state: decision.entry });
    case "replace": {
      const { entry, bundle } = decision;
      return assign(tables, entry.task, allocate(tables, entry.lane, takePlaceholder(tables, bundle, out)), out);
    }
    case "reserve":
      return reserve(tables, decision.reservation);
    case "unreserve":
      return unreserve(tables, [decision.reservation]);
    case "postpone":
      return void (decision.lane.servedAt = tables.now);
    case "seal":
      return seal(decision.allocation);
    case "unfit": {
      const { task, lane } = decision.entry;
      return warnOnce(tables, lane.job, lane.shape.key, () => explainUnfit(tables, task), out);
    }
  }
}

/** Ends backoffs, and waits for busy nodes, that are due. */
export function fireTimers(tables: Tables, spend: () => boolean, out: Outbox): void {
  for (let timer = tables.timers.peek(); timer && spend(); timer = tables.timers.peek()) {
    const { at, task, state } = timer;
    if (task.state === state && at > tables.now) return;
    tables.timers.pop();
    if (task.state !== state) continue;
    if (state.kind === "ready") state.lane.queue.push(state, state.lane.ready);
    else runAgain(tables, task, out);
  }
}

/** `start` gives the task its attempt. Its targets are asked first, and what waits behind it there moves up at once. */
function startWithTargets(tables: Tables, task: Task, start: () => void, limit: number, out: Outbox): void {
  if (mayStart(tables, task, out)) start();
  releaseWork(tables, limit, out);
}

/** Gives false if it stopped with calls left to send. */
function dispatchCalls(tables: Tables, out: Outbox): boolean {
  const limit = out.weight + tables.policy.stepWeight;
  for (const actor of [...tables.stirredActors]) {
    const decisions = decideCalls(tables, actor);
    let next = decisions.next();
    for (; !next.done; next = decisions.next()) {
      const call = next.value;
      if (!call.task.spec.task.targeting) assignCall(tables, call, out);
      else startWithTargets(tables, call.task, () => assignCall(tables, call, out), limit, out);
      if (out.weight >= limit) break;
    }
    // One that is not done goes to the back.
    tables.stirredActors.delete(actor);
    if (next.value !== true) tables.stirredActors.add(actor);
    if (!next.done) return false;
  }
  return true;
}

function dispatchTasks(tables: Tables, limit: number, out: Outbox): boolean {
  for (const decision of decide(tables)) {
    const isStart = decision.kind === "start" || decision.kind === "queue" || decision.kind === "replace";
    if (!isStart || !decision.entry.task.spec.task.targeting) apply(tables, decision, out);
    else startWithTargets(tables, decision.entry.task, () => apply(tables, decision, out), limit, out);
    if (out.weight >= limit) return false;
  }
  return true;
}

/** Gives false if it stopped with decisions left to take. */
export function dispatch(tables: Tables, out: Outbox): boolean {
  resumeAttempts(tables, out);
  releaseWork(tables, out.weight + tables.policy.stepWeight, out);
  const { released } = tables.fleet;
  const isDone = tables.stirredActors.size === 0 || dispatchCalls(tables, out);
  const limit = out.weight + tables.policy.stepWeight;
  // A pass does not see the jobs whose tasks were let through after it began.
  for (
    let seen = -1;
    seen < tables.fleet.released && tables.backlog.size + tables.reservations.size + tables.chains.size > 0;
  ) {
    seen = tables.fleet.released;
    if (!dispatchTasks(tables, limit, out)) return false;
  }
  return isDone && (released === tables.fleet.released || tables.stirredActors.size === 0);
}
