// An actor's birth and death.
import { failTask, retire, settle } from "../../handlers/dependencies.js";
import { newFailure, observe } from "../../handlers/failures.js";
import type { HandleRules, TaskOutcome } from "../../handlers/feature.js";
import { freeIfUnheld } from "../../handlers/freeing.js";
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Events } from "../../protocol/events.js";
import type { ObjectId } from "../../protocol/ids.js";
import { clip, show } from "../../protocol/units.js";
import { plainName } from "../../state/handles.js";
import { NONE } from "../../state/lists.js";
import type { Attempt, Failure, Job, ObjectState, Task } from "../../state/records.js";
import { ACTOR } from "../../state/shapes.js";
import { accountUnfinished, isStopping, setAttemptPhase } from "../../state/tasks.js";
import { actorOf, isAlive, removeActor, servingLife, snapshotsOf, type Actor, type ActorTables } from "./state.js";

export function recordActor(
  tables: ActorTables,
  actor: Actor,
  type: Events["actors"]["type"],
  details: Pick<Events["actors"], "node" | "cause"> = {},
): void {
  const { id, className, handle } = actor;
  tables.hooks.record(tables, "actors", {
    type,
    id,
    class: className,
    name: plainName(actor),
    job: handle.job,
    ...details,
  });
}

/** A life's retry is its actor's restart. */
export function recordRestart(tables: ActorTables, task: Task, outcome: TaskOutcome): boolean {
  const actor = outcome.type === "retrying" && tables.members.get(task.id)?.actor;
  if (!actor) return false;
  recordActor(tables, actor, "restarting", { node: outcome.attempt?.node.profile.name, cause: outcome.error.message });
  return true;
}

function titleOf(actor: Actor): string {
  return `Actor ${show(plainName(actor) ?? actor.className)}`;
}

/** No restart will want the constructor's arguments. */
function dropArguments(tables: ActorTables, task: Task, out: StepOutput): void {
  const named = task.inputs.concat(task.refs);
  accountUnfinished(task, -1);
  const row = tables.tasks.edit(task);
  row.args = null;
  row.inputs = row.refs = NONE;
  accountUnfinished(task, 1);
  for (const object of named) freeIfUnheld(tables, object, out);
}

export function onBorn(tables: ActorTables, attempt: Attempt, out: StepOutput): void {
  const { task, node } = attempt;
  const actor = tables.members.get(task.id)?.actor;
  if (!actor || isStopping(attempt)) return;
  setAttemptPhase(tables, attempt, "serving");
  // A pool's retries are for members that die before they are ready.
  if (actor.isPool) tables.tasks.edit(task).tries = { ...task.tries, charged: 0 };
  else if (task.tries.charged >= task.spec.task.retries) dropArguments(tables, task, out);

  tables.dirtyActors.add(actor);
  recordActor(tables, actor, "alive", { node: node.profile.name });
}

/** It is stored in the same commit as the result of the call that brought it. */
export function keepSnapshot(tables: ActorTables, { host }: Attempt, id: ObjectId, out: StepOutput): void {
  const found = host && tables.members.get(host.member);
  const snapshot = tables.objects.get(id);
  if (!found || !snapshot || servingLife(tables, found.member)?.id !== host.life) return;
  if (snapshot.state.kind !== "inline" && snapshot.state.kind !== "blob") return;
  const earlier = found.member.snapshot;
  tables.actors.editPart(found.actor, found.member).snapshot = snapshot;
  snapshot.pins++;
  if (!earlier) return;
  earlier.pins--;
  freeIfUnheld(tables, earlier, out);
}

/** Each job sees an actor's death as a failure of its own. */
function failureFor(tables: ActorTables, job: Job, { handle, wasKilled }: Actor): Failure {
  const { failure: cause } = handle.state as Extract<ObjectState, { kind: "failed" }>;
  observe(tables, cause);
  return newFailure(tables, job.id, cause.error, wasKilled);
}

/** For a call that reports before its turn in the actor's removal. It may name objects that its life was too late to make. */
export function failIfActorIsDead(tables: ActorTables, call: Task, out: StepOutput): void {
  const [actor, { job }] = [actorOf(call), call.spec];
  if (actor && !isAlive(actor) && call.state.kind !== "finished")
    failTask(tables, call, failureFor(tables, job, actor), out);
}

/** Fails the calls of a dead actor, and removes it. */
function* removeDeadActor(tables: ActorTables, actor: Actor, out: StepOutput): Generator<void> {
  const failures = new Map<Job, Failure>();
  for (const call of actor.tasks) {
    const { job } = call.spec;
    let failure = failures.get(job);
    if (!failure || !tables.failures.holds(failure)) failures.set(job, (failure = failureFor(tables, job, actor)));
    yield failTask(tables, call, failure, out);
  }
  removeActor(tables, actor);
  letGo(tables, [actor.handle, ...snapshotsOf(actor)], out);
}

function die(tables: ActorTables, actor: Actor, failure: Failure, out: StepOutput): void {
  settle(tables, actor.handle, { kind: "failed", failure }, out);
  if (actor.name) tables.actorsByName.delete(actor.name);
  recordActor(tables, actor, "died", { cause: clip(failure.error.message, 1000) });
  for (const { id } of actor.members) {
    const task = tables.tasks.get(id) as Task;
    const attempt = task.state.kind === "assigned" ? task.state.attempt : undefined;
    if (attempt && tables.attempts.holds(attempt))
      out.order(attempt.node, { type: "stop", attempt: attempt.id, force: true });
    retire(tables, task, out);
  }
  tables.cascades.add(actor.handle.job, removeDeadActor(tables, actor, out));
}

/** `why` completes "Actor … has died". False if it was dead already. */
export function killActor(tables: ActorTables, actor: Actor | undefined, why: string, out: StepOutput): boolean {
  if (!actor || !isAlive(actor)) return false;
  const error: ErrorRecord = { code: "ACTOR_DIED", message: `${titleOf(actor)} has died${why}.` };
  actor.wasKilled = true;
  die(tables, actor, newFailure(tables, actor.handle.job, error, true), out);
  return true;
}

/** A life has failed for good. What its constructor or its arguments failed with stays the error of its calls. */
export function onLifeFailed(tables: ActorTables, task: Task, failure: Failure, out: StepOutput): void {
  const { actor } = tables.members.get(task.id) as { actor: Actor };
  if (failure.error.code !== "CRASHED" || task.state.kind === "waiting") return die(tables, actor, failure, out);
  const hint = actor.isPool ? "Its members die before they are ready" : `It has no restarts left`;
  const error: ErrorRecord = {
    ...failure.error,
    code: "ACTOR_DIED",
    message: `${failure.error.message.replace(/\.$/, "")}. ${hint}.`,
  };
  if (failure.objects === 0) tables.failures.delete(failure);
  die(tables, actor, newFailure(tables, failure.job, error, true), out);
}

export function* resumeActors(tables: ActorTables, out: StepOutput): Generator<void> {
  for (const actor of tables.actors.values())
    yield isAlive(actor) ? undefined : tables.cascades.add(actor.handle.job, removeDeadActor(tables, actor, out));
}

export const actorRules: HandleRules<ActorTables, Actor> = {
  kind: "actor",
  end: (tables, actor, out) => void killActor(tables, actor, " because its last handle was released", out),
  keepsCharged: (tables, { id }) => [...(tables.tasks.get(id)?.spec.task.demand ?? []), [ACTOR, 1]],
  idleTasks: ({ members }) => members.length,
  makers: (tables, { members, tasks }) => [...members.flatMap(({ id }) => tables.tasks.get(id) ?? []), ...tasks],
};
