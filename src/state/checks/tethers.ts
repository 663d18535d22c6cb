import { isAlive } from "../actors.js";
import type { Actor } from "../actors.js";
import { isPlaced } from "../groups.js";
import type { Group } from "../groups.js";
import type { Tables } from "../tables.js";
import { isAbandoned } from "../tethers.js";
import type { Breaches } from "./counting.js";

function* checkActor(tables: Tables, actor: Actor, atRest: boolean): Breaches {
  const { id, name, members, calls, lines } = actor;
  if (!isAlive(actor)) return yield* atRest ? [`Actor ${id} is dead, yet its row is kept.`] : [];
  if (name && tables.named.get(name) !== actor) yield `Actor ${id} cannot be found by its name.`;
  for (const member of members) {
    if ((tables.tasks.get(member.id)?.state.kind ?? "finished") === "finished") yield `Actor ${id} has lost its life.`;
    for (const call of member.calls) if (!tables.attempts.holds(call)) yield `Actor ${id} counts an ended call.`;
  }
  const lined = new Set([...lines.values()].flatMap((line) => line.calls.data));
  for (const call of calls) {
    const { kind } = call.state;
    if ((kind === "queued" || ((kind === "waiting" || kind === "parked") && !actor.isPool)) && !lined.has(call))
      yield `Call ${call.id} is not in line for actor ${id}.`;
  }
  for (const line of lines.values()) {
    if (line.calls.peek()?.state.kind === "queued" && !actor.open.has(line)) yield `Actor ${id} overlooks a caller.`;
  }
}

function* checkGroup(tables: Tables, group: Group, atRest: boolean): Breaches {
  const { id, strategy, bundles, handle, tasks, isRemoved } = group;
  if (isRemoved) return yield* atRest && tasks.size > 0 ? [`Group ${id} is removed, yet it has tasks.`] : [];
  const nodes = bundles.flatMap(({ node }) => node ?? []);
  const distinct = new Set(nodes).size;
  if (handle.state.kind === "pending" && nodes.length > 0) yield `Group ${id} is placed in part.`;
  if (isPlaced(group) === tables.pendingGroups.has(group)) yield `Group ${id} is wrongly indexed.`;
  if ((strategy === "strict-pack" && distinct > 1) || (strategy === "strict-spread" && distinct < nodes.length))
    yield `Group ${id} is not placed as ${strategy} says.`;
}

export function* checkTethers(tables: Tables, atRest: boolean): Breaches {
  for (const row of tables.tethers.values()) {
    if (row.kind === "actor") yield* checkActor(tables, row, atRest);
    if (row.kind === "group") yield* checkGroup(tables, row, atRest);
    if (row.kind === "stream" && row.items.length > row.window) yield `Stream ${row.id} is too far ahead.`;
    if (!atRest || (row.kind === "group" && row.isRemoved)) continue;
    if (isAbandoned(tables, row) && !tables.loose.has(row))
      yield `Nothing reaches ${row.kind} ${row.id}, yet it goes on.`;
    if (row.kind !== "stream" && !tables.jobs.has(row.handle.job)) yield `A job has left ${row.kind} ${row.id} behind.`;
  }
  for (const { id, spec, state } of tables.tasks.values()) {
    const { method, group, life } = spec.task;
    if (state.kind === "finished") continue;
    if (method && !tables.actors.has(method.actor)) yield `The actor of call ${id} is gone.`;
    if (group && !tables.groups.has(group.id)) yield `The group of task ${id} is gone.`;
    if (life && !tables.members.has(id)) yield `Life ${id} has no actor.`;
  }
}
