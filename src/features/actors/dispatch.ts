// Sends calls to their actors' nodes.
import { describeAttempt, enterAttempt, inlineLimitOf, newAssignedAttempt } from "../../handlers/assigning.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Millis } from "../../protocol/ids.js";
import { decideCalls, type CallDecision } from "./decisions.js";
import type { ActorTables } from "./state.js";

function assignCall(tables: ActorTables, { task, member, life, expected }: CallDecision, out: StepOutput): void {
  const { id, node } = life;
  const { job, task: spec } = task.spec;
  const attempt = newAssignedAttempt(tables, task, node, expected, "actor");
  attempt.slot = life.slot;
  attempt.host = { member: member.id, life: id };
  enterAttempt(tables, attempt);
  const [assignment, last] = describeAttempt(tables, attempt, out);
  if (last?.type === "call" && last.life === id && last.spec === spec) return void last.assignments.push(assignment);
  out.order(node, { type: "call", life: id, spec, inlineLimit: inlineLimitOf(tables, job), assignments: [assignment] });
}

/** Gives false if it stopped with calls left to send. */
export function dispatchCalls(tables: ActorTables, out: StepOutput): boolean {
  tables.offeredAtDispatch = tables.offered;
  if (tables.dirtyActors.size === 0) return true;
  const limit = out.weight + tables.policy.stepWeight;
  for (const actor of [...tables.dirtyActors]) {
    const decisions = decideCalls(tables, actor);
    let next = decisions.next();
    for (; !next.done; next = decisions.next()) {
      const call = next.value;
      if (!tables.hooks.holdBack(tables, call.task, out)) assignCall(tables, call, out);
      tables.hooks.release(tables, limit, out);
      if (out.weight >= limit) break;
    }
    // One that is not done goes to the back.
    tables.dirtyActors.delete(actor);
    if (next.value !== true) tables.dirtyActors.add(actor);
    if (!next.done) return false;
  }
  return true;
}

/** The start of a task may have let a call through, after the actors' turn in the step. */
export function callsDueAt({ offered, offeredAtDispatch, dirtyActors, now }: ActorTables): Millis {
  return offered !== offeredAtDispatch && dirtyActors.size > 0 ? now : Infinity;
}
