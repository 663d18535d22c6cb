// Makes a task's attempt, and the order that takes it to its node.
import type { Assignment, Content, Order } from "../protocol/frames.js";
import type { AttemptId, Millis } from "../protocol/ids.js";
import { INLINE_LIMIT, SPILL_LIMIT } from "../protocol/limits.js";
import type { Placed } from "../protocol/views.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { expectedOn } from "../scheduler/durations.js";
import { whyThere } from "../scheduler/locality.js";
import { isHeavy, pressureOf } from "../state/credit.js";
import { keyScopeOf } from "../state/keys.js";
import { idsOf, mapList } from "../state/lists.js";
import { measure } from "../state/meters.js";
import { addCopy, blobsBehind, isAwaited } from "../state/objects.js";
import type { Allocation, Attempt, Code, Job, Node, Sender, Task } from "../state/records.js";
import type { Editable } from "../state/table.js";
import type { Tables } from "../state/tables.js";
import { joinAllocation, newAttempt, noteMaker, setTaskState } from "../state/tasks.js";
import { Describer } from "./content.js";
import { noteReading } from "./locals.js";
import type { StepOutput } from "./step-output.js";
import { makerOf } from "../scheduler/chains.js";

/** The caller says where on the node it runs, and then enters it. */
export function newAssignedAttempt(
  tables: Tables,
  task: Task,
  node: Node,
  expected: Millis,
  why: Placed,
): Editable<Attempt> {
  const { meters, now } = tables;
  if (task.state.kind === "ready") measure(meters.wait, now - task.state.since);
  node.idleSince = null;
  const frame = (tables.senders.get(node.id) as Sender).sent + 1;
  const attempt = newAttempt(tables.mint<AttemptId>(), task, node, frame, expected);
  attempt.sent = { at: now, why };
  setTaskState(tables, task, { kind: "assigned", attempt });
  // Counted from now, so that the next reader follows. The node says so if it does not get them.
  for (const blob of blobsBehind(task.inputs)) {
    meters[node.copies.has(blob) ? "localityHits" : "localityMisses"]++;
    addCopy(tables, blob, node);
  }
  return attempt;
}

export function enterAttempt(tables: Tables, attempt: Attempt): void {
  tables.hooks.accountAttempt(tables, attempt, 1);
  tables.attempts.add(attempt);
}

/** Gives the node's latest order too, to which the assignment may be added. */
export function describeAttempt(tables: Tables, attempt: Attempt, out: StepOutput): [Assignment, Order | undefined] {
  const { id, task, node, isEarly } = attempt;
  const describer = new Describer(node);
  if (task.inputs.length > 0) noteReading(tables, blobsBehind(task.inputs), out);
  const assignment: Assignment = {
    attempt: id,
    task: task.id,
    number: task.tries.made + 1,
    args: task.args,
    inputs: mapList(task.inputs, (input): Content =>
      isEarly && input.state.kind === "pending" ? { kind: "deferred", id: input.id } : describer.describe(input),
    ) as Content[],
    refs: idsOf(task.refs),
    alone: task.tries.alone,
  };
  const keyScope = keyScopeOf(task);
  if (keyScope) assignment.keyScope = keyScope;
  if (task.trace) assignment.trace = task.trace;
  if (task.terms?.meta) assignment.meta = task.terms.meta;
  tables.hooks.assigning(tables, attempt, assignment, describer, out);
  const bytes = (task.args?.length ?? 0) + (task.trace?.length ?? 0) + (assignment.meta?.length ?? 0);
  return [assignment, out.lastOrder(node, 2 * RECORD_WEIGHT + bytes + describer.weight)];
}

export function inlineLimitOf(tables: Tables, job: Job): number {
  const pressure = pressureOf(tables);
  // Its results leave Redis anyway, with their answers and their ended keys.
  const isSpared = pressure === "none" || (job.owner === "deployment" && job.storedBytes < tables.memory.limit / 4);
  return isHeavy(tables, job) && !isSpared ? SPILL_LIMIT : INLINE_LIMIT;
}

export function assign(tables: Tables, task: Task, allocation: Allocation, out: StepOutput): void {
  const { id, node } = allocation;
  const isEarly = task.state.kind === "waiting";
  if (isEarly) for (const input of task.inputs) input.waiters?.delete(task);
  const { job, task: spec } = task.spec;
  const attempt = newAssignedAttempt(tables, task, node, expectedOn(node, task), whyThere(tables, task, allocation));
  attempt.isEarly = isEarly;
  joinAllocation(attempt, allocation);
  enterAttempt(tables, attempt);
  if (task.outputs.some(isAwaited)) noteMaker(tables, attempt);
  const [assignment, last] = describeAttempt(tables, attempt, out);
  if (isEarly) {
    assignment.after = task.inputs.map((input) => {
      const maker = makerOf(tables, input);
      return maker ? [maker.id, maker.task.outputs.indexOf(input)] : null;
    });
  }
  if (last?.type === "run" && last.allocation === id && last.spec === spec)
    return void last.assignments.push(assignment);
  const { blob: code } = tables.code.get(spec.code) as Code;
  const inlineLimit = inlineLimitOf(tables, job);
  out.order(node, { type: "run", allocation: id, job: job.id, spec, code, inlineLimit, assignments: [assignment] });
}
