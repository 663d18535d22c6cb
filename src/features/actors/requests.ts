// Making, finding and killing actors.
import { createObject, isKey, lookUp, mayCreate, orThrow, refuse, type Caller } from "../../handlers/callers.js";
import { useCode } from "../../handlers/code.js";
import { findQueueJob, queueJob } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { addTask, internSpec, partsOf, specProblem } from "../../handlers/submit.js";
import { RejectedError } from "../../protocol/errors.js";
import type { MessageOf } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { RequestOf } from "../../protocol/requests.js";
import { show } from "../../protocol/units.js";
import { nameId } from "../../state/handles.js";
import { aliasOf, canonical, setObjectState } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import { killActor, recordActor } from "./lives.js";
import { indexActor, newActor, type Actor, type ActorTables } from "./state.js";

function useNamed(tables: ActorTables, caller: Caller, { id, spec, terms }: MessageOf<"actor">, taken: Actor): void {
  if (terms.reuse && taken.className === spec.name && taken.isPool === (terms.size !== null)) {
    const state = aliasOf(taken.handle);
    return setObjectState(tables, createObject(tables, caller, id, null), state);
  }
  const by = `${taken.isPool ? "a pool" : "an actor"} of class ${show(taken.className)}`;
  const remedy = terms.reuse ? "Choose another name" : "Use getActor() or getOrCreate(), or choose another name";
  refuse(tables, caller, [id], `The name ${show(terms.name)} is taken by ${by}. ${remedy}.`);
}

export function onActor(tables: ActorTables, caller: Caller, message: MessageOf<"actor">, out: StepOutput): void {
  const { id, call, terms } = message;
  if (!mayCreate(tables, caller, id) || isKey(caller, id)) return;
  const { queue } = caller.job.profile;
  const name = terms.name && nameId(queue, "actor", terms.name);
  // Whoever may not find an actor by its name may not give it one.
  const finding = name && ({ op: "findActor", name, className: message.spec.name } as const);
  const refusal = finding && tables.hooks.checkRequest(tables, finding, caller);
  if (refusal) return void refuse(tables, caller, [id], refusal);
  const taken = name && tables.actorsByName.get(name);
  if (taken) return useNamed(tables, caller, message, taken);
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
  if (name) tables.actorsByName.set(name, actor);
  recordActor(tables, actor, "created");
  useCode(tables, job, spec.code);
  for (const member of actor.members)
    addTask(tables, member.id, internSpec(tables, job, spec), null, parts, () => handle, out);
}

export function onFindActor(
  tables: ActorTables,
  caller: Caller,
  { name, className }: RequestOf<"findActor">,
): ObjectRecord {
  const { queue } = caller.job.profile;
  const actor = tables.actorsByName.get(nameId(queue, "actor", name));
  if (actor?.className === className) return actor.handle;
  throw new RejectedError(
    actor
      ? `Actor ${show(name)} is of class ${show(actor.className)}, not ${show(className)}.`
      : `No live actor is named ${show(name)} in queue ${queue}. One that should outlive its job must be detached.`,
  );
}

export function onKill(tables: ActorTables, _: Caller, { id }: RequestOf<"kill">, out: StepOutput): boolean {
  const [handle] = orThrow(lookUp(tables, [id])) as [ObjectRecord];
  return killActor(tables, tables.actors.get(canonical(handle).id), " because kill() was called", out);
}
