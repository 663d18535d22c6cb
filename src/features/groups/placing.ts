// Gives groups their nodes, or keeps room for them.
import { settle } from "../../handlers/dependencies.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import type { Millis } from "../../protocol/ids.js";
import { formatAmounts, type Amounts } from "../../protocol/resources.js";
import { clip } from "../../protocol/units.js";
import { totalOf } from "../../state/handles.js";
import { allows, allowsEventually, isReserved } from "../../state/quotas.js";
import { EMPTY, type Job, type Node } from "../../state/records.js";
import { eventualRoom, reserve, RESERVE_AFTER, unreserve } from "../../state/reservations.js";
import { openTaskSets } from "../../state/task-sets.js";
import { FREE, planGroup, WHOLE } from "./plans.js";
import { placeBundle, type Group, type GroupTables } from "./state.js";

export function explainInfeasible({ strategy, bundles, due }: Group): string {
  const needs = [...new Set(bundles.map(({ demand }) => formatAmounts(demand)))];
  return (
    `${due === null ? "A group" : "The job's gang"} is waiting: the nodes cannot take ${bundles.length} of ${clip(needs.join(" or "), 200)} as ${strategy}. ` +
    "Start more or larger nodes, or ask for less."
  );
}

/** Keeps the nodes on which it would fit once their tasks have ended. */
function reserveNodes(tables: GroupTables, group: Group, job: Job, until: Millis): void {
  const plan = planGroup(tables, group, eventualRoom);
  if (!plan) group.servedAt = tables.now;
  for (const [{ demand }, node] of plan ?? [])
    reserve(tables, { owner: group, node, quotas: job.quotas, demand, until, isEarned: false });
}

function placeGroup(tables: GroupTables, group: Group, job: Job, out: StepOutput): void {
  const { id, handle, reservations } = group;
  const [earlier] = reservations;
  unreserve(tables, reservations);
  group.isFeasible ??= planGroup(tables, group, WHOLE) !== undefined;
  if (!group.isFeasible) return warnOnce(tables, job, id, () => explainInfeasible(group), out);
  const missing = totalOf(group.bundles.filter(({ node }) => !node));
  const short = job.limits.filter((quota) => !allows(quota, missing, true));
  const plan = short.length > 0 ? undefined : planGroup(tables, group, FREE);
  group.servedAt = plan ? Infinity : Math.min(group.servedAt, tables.now);
  if (!plan) {
    if (!tables.policy.reserves || tables.now - group.servedAt < RESERVE_AFTER) return;
    if (!short.every((quota) => allowsEventually(quota, missing))) return;
    const until = earlier?.until ?? tables.now + group.patience;
    // One at a time, or two could each keep what the other needs.
    if (short.some(isReserved)) return;
    if (short.length > 0)
      reserve(tables, { owner: group, node: null, quotas: short, demand: missing, until, isEarned: false });
    else if (![...tables.reservations].some(({ owner, node }) => node && "kind" in owner))
      reserveNodes(tables, group, job, until);
    return;
  }
  for (const [bundle, node] of plan) placeBundle(tables, bundle, node);
  tables.pendingGroups.delete(group);
  if (handle.state.kind === "pending") settle(tables, handle, EMPTY, out);
  if (job.barrier === handle) openTaskSets(tables, job);
}

/** Oldest first. One that does not fit is charged nothing. */
export function placeGroups(tables: GroupTables, out: StepOutput): void {
  if (!tables.hasNewRoom || tables.pendingGroups.size === 0) return;
  tables.hasNewRoom = false;
  for (const group of [...tables.pendingGroups].sort((a, b) => a.serial - b.serial)) {
    const job = tables.jobs.get(group.handle.job);
    if (job?.isAdmitted) placeGroup(tables, group, job, out);
  }
}

/** The node's attempts must be gone already. */
function displaceBundles(tables: GroupTables, node: Node): void {
  for (const bundle of node.bundles) {
    const group = bundle.group as Group;
    placeBundle(tables, bundle, null);
    group.isFeasible = null;
    if (!group.isRemoved) tables.pendingGroups.add(group);
  }
}

export function onNodeChanged(tables: GroupTables, node: Node, change: "use" | "offer" | "gone"): void {
  if (change === "gone") displaceBundles(tables, node);
  else if (change === "offer") for (const group of tables.pendingGroups) group.isFeasible = null;
}

export function* awaitedBundles(tables: GroupTables): Generator<Amounts> {
  for (const { isFeasible, bundles } of tables.pendingGroups)
    if (isFeasible) for (const { demand } of bundles) yield demand;
}
