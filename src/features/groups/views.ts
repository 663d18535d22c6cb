import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import type { GroupStatus } from "../../protocol/status.js";
import { isPlaced, plainName } from "../../state/handles.js";
import type { Group, GroupTables } from "./state.js";

export function groupStatus(group: Group): GroupStatus {
  const { id, handle, detached, strategy, bundles } = group;
  const state = group.isRemoved ? "removing" : isPlaced(group) ? "placed" : "pending";
  const nodes = bundles.map(({ node }) => node?.profile.name ?? null);
  return { id, name: plainName(group), job: handle.job, detached, strategy, state, nodes };
}

export const groupList: Lister<GroupTables, Group, Rows["groups"]> = {
  items: (tables) => tables.groups.values(),
  row: (_, group) => groupStatus(group),
  facets: (tables, group) => {
    const { id, name, state, nodes } = groupStatus(group);
    return {
      id,
      name: name ?? "",
      state,
      nodes: nodes.flatMap((node) => node ?? []),
      job: tables.jobs.get(group.handle.job),
    };
  },
};
