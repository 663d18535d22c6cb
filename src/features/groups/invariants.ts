import { isPlaced } from "../../state/handles.js";
import type { Breaches } from "../../state/invariants/counting.js";
import type { Group, GroupTables } from "./state.js";

function* checkGroup(tables: GroupTables, group: Group, atRest: boolean): Breaches {
  const { id, strategy, bundles, handle, tasks, isRemoved } = group;
  if (isRemoved) return yield* atRest && tasks.size > 0 ? [`Group ${id} is removed, yet it has tasks.`] : [];
  const nodes = bundles.flatMap(({ node }) => node ?? []);
  const distinct = new Set(nodes).size;
  if (handle.state.kind === "pending" && nodes.length > 0) yield `Group ${id} is placed in part.`;
  if (isPlaced(group) === tables.pendingGroups.has(group)) yield `Group ${id} is wrongly indexed.`;
  if ((strategy === "strict-pack" && distinct > 1) || (strategy === "strict-spread" && distinct < nodes.length))
    yield `Group ${id} is not placed as ${strategy} says.`;
}

export function* checkGroups(tables: GroupTables, atRest: boolean): Breaches {
  for (const group of tables.groups.values()) yield* checkGroup(tables, group, atRest);
  for (const { id, spec, state } of tables.tasks.values()) {
    const { group } = spec.task;
    if (group && state.kind !== "finished" && !tables.groups.has(group.id)) yield `The group of task ${id} is gone.`;
  }
}
