// Makes a task's attempt, and the order that takes it to its node.
import type { Assignment, Content, Order } from "../protocol/frames.js";
import type { AttemptId, Millis } from "../protocol/ids.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import type { Placed } from "../protocol/views.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import type { CallDecision } from "../scheduler/actors.js";
import { expectedOn } from "../scheduler/durations.js";
import { whyThere } from "../scheduler/locality.js";
import { chargeFor } from "../scheduler/targets.js";
import { accountCall } from "../state/actors.js";
import { accountCharge } from "../state/charges.js";
import { isHeavy, pressureOf } from "../state/credit.js";
import { rootOf } from "../state/durable.js";
import { idsOf, mapList } from "../state/lists.js";
import { measure } from "../state/meters.js";
import { addCopy, blobsBehind, isSettled } from "../state/objects.js";
import type { Allocation, Attempt, Code, Job, Node, Sender, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { joinAllocation, newAttempt, setTaskState } from "../state/tasks.js";
import { Describer } from "./content.js";
import type { Outbox } from "./outbox.js";
import { positionsOf } from "./streams.js";

/** While Redis is tight, the results of a job that fills it go to the blob store from this size. */
const SPILL_LIMIT = 512;

function begin(tables: Tables, task: Task, node: Node, expected: Millis, placed: Placed): Attempt {
  const { meters, now } = tables;
  if (task.state.kind === "ready") measure(meters.wait, now - task.state.since);
  node.idleSince = null;
  const frame = (tables.senders.get(node.id) as Sender).sent + 1;
  const attempt = newAttempt(tables.mint<AttemptId>(), task, node, frame, expected);
  attempt.sentAt = now;
  attempt.placed = placed;
  if (task.spec.task.targeting) accountCharge(tables, attempt, (attempt.charge = chargeFor(tables, task)), 1);
  setTaskState(tables, task, { kind: "assigned", attempt });
  // Counted from now, so that the next reader follows. The node says so if it does not get them.
  for (const blob of blobsBehind(task.inputs)) {
    meters[node.copies.has(blob) ? "localityHits" : "localityMisses"]++;
    addCopy(tables, blob, node);
  }
  return attempt;
}

/** Gives the node's latest order too, to which the assignment may be added. */
function describe(
  tables: Tables,
  { id, task, node, charge, isEarly }: Attempt,
  out: Outbox,
): [Assignment, Order | undefined] {
  const { job, task: spec } = task.spec;
  const describer = new Describer(node);
  const assignment: Assignment = {
    attempt: id,
    task: task.id,
    number: task.tries.made + 1,
    args: task.args,
    inputs: mapList(task.inputs, (input): Content =>
      isEarly && !isSettled(input) ? { kind: "deferred", id: input.id } : describer.describe(input),
    ) as Content[],
    refs: idsOf(task.refs),
    alone: task.tries.alone,
  };
  if (job.owner !== "driver") assignment.keyScope = rootOf(task).id;
  if (task.trace) assignment.trace = task.trace;
  if (charge) assignment.charged = { targets: charge.taken.map(([, path]) => path), isPaced: charge.isStarting };
  if (spec.window) assignment.positions = positionsOf(tables, task);
  const snapshot = spec.life && tables.members.get(task.id)?.member.snapshot;
  if (snapshot) assignment.snapshot = describer.describe(snapshot);
  const bytes = (task.args?.length ?? 0) + (task.trace?.length ?? 0);
  return [assignment, out.lastOrder(node, 2 * RECORD_WEIGHT + bytes + describer.weight)];
}

function inlineLimitOf(tables: Tables, job: Job): number {
  return isHeavy(tables, job) && pressureOf(tables) !== "none" ? SPILL_LIMIT : INLINE_LIMIT;
}

export function assign(tables: Tables, task: Task, allocation: Allocation, out: Outbox): void {
  const { id, node, tail } = allocation;
  const isEarly = task.state.kind === "waiting";
  if (isEarly) for (const input of task.inputs) input.waiters?.delete(task);
  const { job, task: spec } = task.spec;
  const attempt = begin(tables, task, node, expectedOn(node, task), whyThere(tables, task, allocation));
  attempt.isEarly = isEarly;
  joinAllocation(attempt, allocation);
  tables.attempts.add(attempt);
  allocation.tail = allocation.lane.shape.concurrency === 1 ? attempt : null;
  if (task.outputs[0]?.waiters) tables.chains.add(allocation);
  const [assignment, last] = describe(tables, attempt, out);
  if (isEarly && tail) {
    const outputs = task.inputs.flatMap((input) => (isSettled(input) ? [] : tail.task.outputs.indexOf(input)));
    assignment.after = { attempt: tail.id, outputs };
  }
  if (last?.type === "run" && last.allocation === id && last.spec === spec)
    return void last.assignments.push(assignment);
  const { blob: code } = tables.code.get(spec.code) as Code;
  const inlineLimit = inlineLimitOf(tables, job);
  out.order(node, { type: "run", allocation: id, job: job.id, spec, code, inlineLimit, assignments: [assignment] });
}

export function assignCall(tables: Tables, { task, member, life, expected }: CallDecision, out: Outbox): void {
  const { id, node } = life;
  const { job, task: spec } = task.spec;
  const attempt = begin(tables, task, node, expected, "actor");
  attempt.slot = life.slot;
  attempt.host = { member: member.id, life: id };
  accountCall(tables, tables.attempts.add(attempt), 1);
  const [assignment, last] = describe(tables, attempt, out);
  if (last?.type === "call" && last.life === id && last.spec === spec) return void last.assignments.push(assignment);
  out.order(node, { type: "call", life: id, spec, inlineLimit: inlineLimitOf(tables, job), assignments: [assignment] });
}
