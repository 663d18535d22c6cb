// An actor's birth and death.
import { RejectedError } from "../protocol/errors.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import type { MessageOf, TaskSpec } from "../protocol/messages.js";
import type { RequestOf } from "../protocol/requests.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { indexActor, isAlive, newActor, removeActor, servingLife } from "../state/actors.js";
import type { Actor } from "../state/actors.js";
import { NONE } from "../state/lists.js";
import { canonical, setObjectState } from "../state/objects.js";
import type { Attempt, Failure, Job, ObjectRecord, ObjectState, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { accountUnfinished, isStopping, setAttemptPhase } from "../state/tasks.js";
import { nameId, pinnedByTether, plainName } from "../state/tethers.js";
import { createObject, isKey, lookUp, mayCreate, orThrow, refuse } from "./callers.js";
import type { Caller } from "./callers.js";
import { useCode } from "./code.js";
import { failTask, retire, settle } from "./dependencies.js";
import { newFailure, observe } from "./failures.js";
import { freeIfUnheld } from "./freeing.js";
import { recordActor } from "./history.js";
import type { Outbox } from "./outbox.js";
import { findQueueJob, letGo, queueJob } from "./standing.js";
import { addTask, internSpec, partsOf, specProblem } from "./submit.js";

function titleOf(actor: Actor): string {
  return `Actor ${show(plainName(actor) ?? actor.className)}`;
}

function useNamed(tables: Tables, caller: Caller, { id, spec, terms }: MessageOf<"actor">, taken: Actor): void {
  if (terms.reuse && taken.className === spec.name && taken.isPool === (terms.size !== null)) {
    const state = { kind: "alias", target: taken.handle, shortcut: taken.handle } as const;
    return setObjectState(tables, createObject(tables, caller, id, null), state);
  }
  const by = `${taken.isPool ? "a pool" : "an actor"} of class ${show(taken.className)}`;
  const remedy = terms.reuse ? "Choose another name" : "Use getActor() or getOrCreate(), or choose another name";
  refuse(tables, caller, [id], `The name ${show(terms.name)} is taken by ${by}. ${remedy}.`);
}

export function onActor(tables: Tables, caller: Caller, message: MessageOf<"actor">, out: Outbox): void {
  const { id, call, terms } = message;
  if (!mayCreate(tables, caller, id) || isKey(caller, id)) return;
  const { queue } = caller.job.profile;
  const name = terms.name && nameId(queue, "actor", terms.name);
  const taken = name && tables.named.get(name);
  if (taken) return useNamed(tables, caller, message, taken as Actor);
  const { life = { snapshotEvery: 0 } } = message.spec;
  const spec: TaskSpec = { ...message.spec, life, returns: 0, method: undefined, window: undefined };
  const runner = (terms.detached && findQueueJob(tables, caller.job)) || caller.job;
  const parts = specProblem(tables, caller.job, spec, runner) ?? partsOf(tables, runner, call);
  if (typeof parts === "string") return void refuse(tables, caller, [id], parts);

  const job = terms.detached ? queueJob(tables, caller.job) : caller.job;
  const handle = createObject(
    tables,
    { sender: caller.sender, job, holder: caller.holder, task: caller.task },
    id,
    null,
  );
  const stored = { handle, className: spec.name, name, detached: terms.detached, isPool: terms.size !== null };
  const actor = tables.actors.add(newActor(stored, new Array<null>(terms.size ?? 1).fill(null)));
  indexActor(tables, actor);
  if (name) tables.named.set(name, actor);
  recordActor(tables, actor, "created");
  useCode(tables, job, spec.code);
  for (const member of actor.members)
    addTask(tables, member.id, internSpec(tables, job, spec), null, parts, () => handle, out);
}

export function onFindActor(tables: Tables, queue: string, { name, className }: RequestOf<"findActor">): ObjectRecord {
  const actor = tables.named.get(nameId(queue, "actor", name)) as Actor | undefined;
  if (actor?.className === className) return actor.handle;
  throw new RejectedError(
    actor
      ? `Actor ${show(name)} is of class ${show(actor.className)}, not ${show(className)}.`
      : `No live actor is named ${show(name)} in queue ${queue}. One that should outlive its job must be detached.`,
  );
}

/** No restart will want the constructor's arguments. */
function dropArguments(tables: Tables, task: Task, out: Outbox): void {
  const named = task.inputs.concat(task.refs);
  accountUnfinished(task, -1);
  task.args = null;
  task.inputs = task.refs = NONE;
  accountUnfinished(task, 1);
  for (const object of named) freeIfUnheld(tables, object, out);
}

export function onBorn(tables: Tables, attempt: Attempt, out: Outbox): void {
  const { task, node } = attempt;
  const actor = tables.members.get(task.id)?.actor;
  if (!actor || isStopping(attempt)) return;
  setAttemptPhase(tables, attempt, "serving");
  // A pool's retries are for members that die before they are ready.
  if (actor.isPool) task.tries = { ...task.tries, charged: 0 };
  else if (task.tries.charged >= task.spec.task.retries) dropArguments(tables, task, out);
  tables.tasks.touch(task);
  tables.stirredActors.add(actor);
  recordActor(tables, actor, "alive", { node: node.profile.name });
}

/** It is stored in the same commit as the result of the call that brought it. */
export function keepSnapshot(tables: Tables, { host }: Attempt, id: ObjectId, out: Outbox): void {
  const found = host && tables.members.get(host.member);
  const snapshot = tables.objects.get(id);
  if (!found || !snapshot || servingLife(tables, found.member)?.id !== host.life) return;
  if (snapshot.state.kind !== "inline" && snapshot.state.kind !== "blob") return;
  const earlier = found.member.snapshot;
  found.member.snapshot = snapshot;
  snapshot.pins++;
  tables.actors.touch(found.actor);
  if (!earlier) return;
  earlier.pins--;
  freeIfUnheld(tables, earlier, out);
}

/** Each job sees an actor's death as a failure of its own. */
function failureFor(tables: Tables, job: Job, { handle, wasKilled }: Actor): Failure {
  const { failure: cause } = handle.state as Extract<ObjectState, { kind: "failed" }>;
  observe(tables, cause);
  return newFailure(tables, job.id, cause.error, wasKilled);
}

/** For a call that reports before its turn in the burial. It may name objects that its life was too late to make. */
export function failIfActorIsDead(tables: Tables, call: Task, out: Outbox): void {
  const { actor, job } = call.spec;
  if (actor && !isAlive(actor) && call.state.kind !== "finished")
    failTask(tables, call, failureFor(tables, job, actor), out);
}

/** Fails the calls of a dead actor, and removes it. */
export function* bury(tables: Tables, actor: Actor, out: Outbox): Generator<void> {
  const failures = new Map<Job, Failure>();
  for (const call of actor.calls) {
    const { job } = call.spec;
    let failure = failures.get(job);
    if (!failure || !tables.failures.holds(failure)) failures.set(job, (failure = failureFor(tables, job, actor)));
    yield failTask(tables, call, failure, out);
  }
  removeActor(tables, actor);
  letGo(tables, pinnedByTether(actor), out);
}

function die(tables: Tables, actor: Actor, failure: Failure, out: Outbox): void {
  settle(tables, actor.handle, { kind: "failed", failure }, out);
  if (actor.name) tables.named.delete(actor.name);
  recordActor(tables, actor, "died", { cause: clip(failure.error.message, 1000) });
  for (const { id } of actor.members) {
    const task = tables.tasks.get(id) as Task;
    const attempt = task.state.kind === "assigned" ? task.state.attempt : undefined;
    if (attempt && tables.attempts.holds(attempt))
      out.order(attempt.node, { type: "stop", attempt: attempt.id, force: true });
    retire(tables, task, out);
  }
  tables.agenda.add(actor.handle.job, bury(tables, actor, out));
}

/** `why` completes "Actor … has died". False if it was dead already. */
export function killActor(tables: Tables, actor: Actor | undefined, why: string, out: Outbox): boolean {
  if (!actor || !isAlive(actor)) return false;
  const error: ErrorRecord = { code: "ACTOR_DIED", message: `${titleOf(actor)} has died${why}.` };
  actor.wasKilled = true;
  die(tables, actor, newFailure(tables, actor.handle.job, error, true), out);
  return true;
}

export function onKill(tables: Tables, { id }: RequestOf<"kill">, out: Outbox): boolean {
  const [handle] = orThrow(lookUp(tables, [id])) as [ObjectRecord];
  return killActor(tables, tables.actors.get(canonical(handle).id), " because kill() was called", out);
}

/** A life has failed for good. What its constructor or its arguments failed with stays the error of its calls. */
export function onLifeFailed(tables: Tables, task: Task, failure: Failure, out: Outbox): void {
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
