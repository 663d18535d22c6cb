// A removed group stops its tasks, and then gives its bundles back.
import { cancelDescendants, cancelOne } from "../../handlers/cancelling.js";
import { settle } from "../../handlers/dependencies.js";
import { newFailure } from "../../handlers/failures.js";
import type { HandleRules } from "../../handlers/feature.js";
import { freeIfUnheld } from "../../handlers/freeing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import { unreserve } from "../../state/reservations.js";
import { reindexNode } from "../../state/shapes.js";
import { accountGroup, placeBundle, type Group, type GroupTables } from "./state.js";

function* stopTasksIn(tables: GroupTables, group: Group, out: StepOutput): Generator<void> {
  for (const task of group.tasks) {
    if (!task.spec.task.life) cancelDescendants(tables, task, false, out);
    yield cancelOne(tables, task, " because its placement group was removed", false, out);
  }
}

/** False if it was removed already. */
export function removeGroup(tables: GroupTables, group: Group | undefined, out: StepOutput): boolean {
  if (!group || group.isRemoved) return false;
  const { name, handle, bundles } = group;
  tables.groups.edit(group).isRemoved = true;
  tables.pendingGroups.delete(group);
  tables.removedGroups.add(group);
  tables.gangs.delete(group);
  unreserve(tables, group.reservations);
  if (name) tables.groupsByName.delete(name);
  for (const { node } of bundles) if (node) reindexNode(tables, node);
  if (handle.state.kind === "pending") {
    const error: ErrorRecord = { code: "CANCELLED", message: "The placement group was removed before it was placed." };
    settle(tables, handle, { kind: "failed", failure: newFailure(tables, handle.job, error) }, out);
  }
  tables.cascades.add(handle.job, stopTasksIn(tables, group, out));
  return true;
}

/** Gives back the bundles of removed groups in which nothing runs any more. */
export function releaseGroups(tables: GroupTables, out: StepOutput): void {
  for (const group of tables.removedGroups) {
    if (group.tasks.size > 0 || group.bundles.some(({ allocations }) => allocations > 0)) continue;
    for (const bundle of group.bundles) placeBundle(tables, bundle, null);
    tables.removedGroups.delete(group);
    tables.groups.delete(group);
    accountGroup(tables, group, -1);
    freeIfUnheld(tables, group.handle, out);
  }
}

export function* resumeGroups(tables: GroupTables, out: StepOutput): Generator<void> {
  for (const group of tables.removedGroups)
    yield tables.cascades.add(group.handle.job, stopTasksIn(tables, group, out));
}

export const groupRules: HandleRules<GroupTables, Group> = {
  kind: "group",
  end: (tables, group, out) => void removeGroup(tables, group, out),
  keepsCharged: (_, { due, bundles }) => (due === null ? bundles.flatMap(({ demand }) => demand) : []),
};
