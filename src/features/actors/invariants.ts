import type { Breaches } from "../../state/invariants/counting.js";
import { isAlive, type Actor, type ActorTables } from "./state.js";

function* checkActor(tables: ActorTables, actor: Actor, atRest: boolean): Breaches {
  const { id, name, members, tasks: calls, callQueues } = actor;
  if (!isAlive(actor)) return yield* atRest ? [`Actor ${id} is dead, yet its row is kept.`] : [];
  if (name && tables.actorsByName.get(name) !== actor) yield `Actor ${id} cannot be found by its name.`;
  for (const member of members) {
    if ((tables.tasks.get(member.id)?.state.kind ?? "finished") === "finished") yield `Actor ${id} has lost its life.`;
    for (const call of member.calls) if (!tables.attempts.holds(call)) yield `Actor ${id} counts an ended call.`;
  }
  const queued = new Set([...callQueues.values()].flatMap((queue) => queue.calls.data));
  for (const call of calls) {
    const { kind } = call.state;
    if ((kind === "queued" || ((kind === "waiting" || kind === "parked") && !actor.isPool)) && !queued.has(call))
      yield `Call ${call.id} is in no queue of actor ${id}.`;
  }
  for (const queue of callQueues.values()) {
    if (queue.calls.peek()?.state.kind === "queued" && !actor.open.has(queue)) yield `Actor ${id} overlooks a caller.`;
  }
}

export function* checkActors(tables: ActorTables, atRest: boolean): Breaches {
  for (const actor of tables.actors.values()) yield* checkActor(tables, actor, atRest);
  for (const { id, spec, state } of tables.tasks.values()) {
    const { method, life } = spec.task;
    if (state.kind === "finished") continue;
    if (method && !tables.actors.has(method.actor)) yield `The actor of call ${id} is gone.`;
    if (life && !tables.members.has(id)) yield `Life ${id} has no actor.`;
  }
}
