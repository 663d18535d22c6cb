// Applies the scheduler's decisions.
import type { Assignment } from "../protocol/frames.js";
import type { AttemptId } from "../protocol/ids.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { decide } from "../scheduler/decide.js";
import type { Decision } from "../scheduler/decide.js";
import { expectedOn } from "../scheduler/durations.js";
import { explainUnfit } from "../scheduler/unfit.js";
import { isHeavy, pressureOf } from "../state/credit.js";
import { rootOf } from "../state/durable.js";
import { allocate, reclaim, seal } from "../state/ledger.js";
import { addCopy, blobsBehind } from "../state/objects.js";
import type { Allocation, Code, Ready, Sender, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { joinAllocation, newAttempt, setAttemptPhase, setTaskState } from "../state/tasks.js";
import { runAgain } from "./attempts.js";
import { Describer } from "./content.js";
import type { Outbox } from "./outbox.js";

/** While Redis is tight, the results of a job that fills it go to the blob store from this size. */
const SPILL_LIMIT = 512;
const KEPT_WARNINGS = 100;

function sendTo(tables: Tables, { id, node }: Allocation, task: Task, attempt: AttemptId, out: Outbox): void {
  const { job, task: spec } = task.spec;
  const describer = new Describer();
  const assignment: Assignment = {
    attempt,
    task: task.id,
    number: task.tries.made + 1,
    args: task.args,
    inputs: task.inputs.map((input) => describer.describe(input)),
    refs: task.refs.map((ref) => ref.id),
    alone: task.tries.alone,
  };
  if (job.owner !== "driver") assignment.keyScope = rootOf(task).id;
  const last = out.lastOrder(node, 2 * RECORD_WEIGHT + (task.args?.length ?? 0) + describer.weight);
  if (last?.type === "run" && last.allocation === id && last.spec === spec)
    return void last.assignments.push(assignment);
  const { blob: code } = tables.code.get(spec.code) as Code;
  const inlineLimit = isHeavy(tables, job) && pressureOf(tables) !== "none" ? SPILL_LIMIT : INLINE_LIMIT;
  out.order(node, { type: "run", allocation: id, job: job.id, spec, code, inlineLimit, assignments: [assignment] });
}

function assign(tables: Tables, task: Task, allocation: Allocation, out: Outbox): void {
  const { node } = allocation;
  const frame = (tables.senders.get(node.id) as Sender).sent + 1;
  const attempt = tables.attempts.add(newAttempt(tables.mint<AttemptId>(), task, node, frame, expectedOn(node, task)));
  joinAllocation(attempt, allocation);
  setTaskState(tables, task, { kind: "assigned", attempt });
  // Counted from now, so that the next reader follows. The node says so if it does not get them.
  for (const blob of blobsBehind(task.inputs)) addCopy(tables, blob, node);
  sendTo(tables, allocation, task, attempt.id, out);
}

function warnUnfit(tables: Tables, { task, lane: { job, shape } }: Ready, out: Outbox): void {
  if (job.warned.size >= KEPT_WARNINGS) return;
  job.warned.add(shape.key);
  tables.jobs.touch(job);
  const text = explainUnfit(tables, task);
  out.reply(job, { type: "notice", text });
  out.event("warn", text);
}

function apply(tables: Tables, decision: Decision, out: Outbox): void {
  switch (decision.kind) {
    case "start":
      return assign(tables, decision.entry.task, allocate(tables, decision.entry.lane, decision.node), out);
    case "queue":
      return assign(tables, decision.entry.task, decision.allocation, out);
    case "linger":
      decision.entry.linger = decision.until;
      return tables.timers.push({ at: decision.until, task: decision.entry.task, state: decision.entry });
    case "seal":
      return seal(decision.allocation);
    case "unfit":
      return warnUnfit(tables, decision.entry, out);
  }
}

function resumeAttempts(tables: Tables, out: Outbox): void {
  for (const node of tables.contested) {
    for (const attempt of node.resuming) {
      const allocation = attempt.allocation as Allocation;
      if (!reclaim(tables, allocation)) break;
      setAttemptPhase(tables, attempt, "started");
      out.order(node, { type: "resumed", allocation: allocation.id, attempt: attempt.id });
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

/** Gives false if it stopped with decisions left to take. */
export function dispatch(tables: Tables, out: Outbox): boolean {
  resumeAttempts(tables, out);
  if (tables.backlog.size === 0) return true;
  const limit = out.weight + tables.policy.stepWeight;
  for (const decision of decide(tables)) {
    apply(tables, decision, out);
    if (out.weight >= limit) return false;
  }
  return true;
}
