import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import type { ActorStatus } from "../../protocol/status.js";
import { plainName } from "../../state/handles.js";
import { isAlive, servingLife, type Actor, type ActorTables } from "./state.js";

export function actorStatus(tables: ActorTables, actor: Actor): ActorStatus {
  const { id, className, handle, detached, members, tasks: calls } = actor;
  const nodes = members.flatMap((member) => servingLife(tables, member)?.node.profile.name ?? []);
  const state = nodes.length > 0 ? "alive" : "starting";
  return { id, class: className, name: plainName(actor), job: handle.job, detached, state, nodes, calls: calls.size };
}

export const actorList: Lister<ActorTables, Actor, Rows["actors"]> = {
  items: (tables) => tables.actors.values(),
  row: actorStatus,
  facets: (tables, actor) => {
    const { id, name, state, nodes } = actorStatus(tables, actor);
    return isAlive(actor)
      ? { id, name: name ?? "", className: actor.className, state, nodes, job: tables.jobs.get(actor.handle.job) }
      : undefined;
  },
};
