// Placement groups: asking for one, placing it, and removing it.
import { RejectedError } from "../protocol/errors.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { TaskSpec } from "../protocol/messages.js";
import { subjectOf } from "../protocol/options.js";
import type { FoundGroup, RequestOf } from "../protocol/requests.js";
import { formatAmounts } from "../protocol/resources.js";
import { show } from "../protocol/units.js";
import { FREE, planGroup, WHOLE } from "../scheduler/groups.js";
import { explainInfeasible, explainTooLarge } from "../scheduler/unfit.js";
import { indexGroup, newGroup, totalOf } from "../state/groups.js";
import type { Group } from "../state/groups.js";
import { openLanes } from "../state/lanes.js";
import { moveBundle } from "../state/ledger.js";
import { addHolder } from "../state/objects.js";
import { allows, isReserved, tooSmallFor } from "../state/quotas.js";
import { EMPTY } from "../state/records.js";
import type { Job, Node, ObjectRecord } from "../state/records.js";
import { eventualRoom, reserve, RESERVE_AFTER, unreserve } from "../state/reservations.js";
import { isLargeEnough, reindexNode } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { accountTether, nameId } from "../state/tethers.js";
import { memoryRefusal, orThrow } from "./callers.js";
import type { Caller } from "./callers.js";
import { cancelDescendants, cancelOne } from "./cancelling.js";
import { settle } from "./dependencies.js";
import { newFailure } from "./failures.js";
import { freeIfUnheld } from "./freeing.js";
import type { Outbox } from "./outbox.js";
import { mintIn, newIn, queueJob } from "./standing.js";
import { warnOnce } from "./warnings.js";

export function onGroup(tables: Tables, caller: Caller, request: RequestOf<"group">): ObjectRecord {
  const { bundles, strategy, detached } = request;
  const { queue } = caller.job.profile;
  const name = request.name && nameId(queue, "group", request.name);
  if (name && tables.named.has(name))
    throw new RejectedError(
      `The name ${show(request.name)} is taken by a group. Use getGroup(), or choose another name.`,
    );
  orThrow(memoryRefusal(tables, caller.job));
  const total = totalOf(bundles.map((demand) => ({ demand })));
  const quota = tooSmallFor(caller.job.limits, total);
  if (quota) throw new RejectedError(`The group is too large: ${explainTooLarge(total, quota)}`);
  const job = detached ? queueJob(tables, caller.job) : caller.job;
  const handle = newIn(tables, job, mintIn(tables, job), null);
  const stored = { handle, name, detached, strategy, serial: tables.nextSerial++, isRemoved: false, due: null };
  indexGroup(tables, tables.groups.add(newGroup(stored, bundles)));
  return handle;
}

export function onFindGroup(tables: Tables, caller: Caller, { name }: RequestOf<"findGroup">): FoundGroup {
  const { queue } = caller.job.profile;
  const group = tables.named.get(nameId(queue, "group", name)) as Group | undefined;
  if (!group) {
    throw new RejectedError(
      `No group is named ${show(name)} in queue ${queue}. One that should outlive its job must be detached.`,
    );
  }
  addHolder(tables, caller.holder, group.handle);
  return { id: group.id, size: group.bundles.length };
}

/** Why a task could never run in the group that it names, if so. */
export function groupProblem(tables: Tables, spec: TaskSpec): string | undefined {
  const { demand, group: place } = spec;
  if (!place) return undefined;
  const subject = subjectOf(spec);
  const group = tables.groups.get(place.id);
  if (!group || group.isRemoved) return `${subject} names a placement group that has been removed.`;
  const bundles = group.bundles.filter(({ index }) => (place.bundle ?? index) === index);
  if (bundles.some((bundle) => isLargeEnough(bundle, demand))) return undefined;
  const has =
    place.bundle === null
      ? "no bundle of its group has that"
      : `bundle ${place.bundle} of its group has ${formatAmounts(bundles[0]?.demand ?? []) || "nothing"}`;
  return `${subject} needs ${formatAmounts(demand)}, but ${has}. Ask for less, or make the bundle larger.`;
}

/** Keeps the nodes on which it would fit once their tasks have ended. */
function reserveNodes(tables: Tables, group: Group, job: Job, until: Millis): void {
  const rooms = new Map([...tables.nodes.values()].map((node) => [node, eventualRoom(node)]));
  const plan = planGroup(tables, group, (node, name) => rooms.get(node)?.get(name) ?? 0);
  if (!plan) group.servedAt = tables.now;
  for (const [{ demand }, node] of plan ?? [])
    reserve(tables, { owner: group, node, quotas: job.quotas, demand, until, isEarned: false });
}

function placeGroup(tables: Tables, group: Group, job: Job, out: Outbox): void {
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
    if (tables.now - group.servedAt < RESERVE_AFTER || tooSmallFor(short, missing)) return;
    const until = earlier?.until ?? tables.now + group.patience;
    // One at a time, or two could each keep what the other needs.
    if (short.some(isReserved)) return;
    if (short.length > 0)
      reserve(tables, { owner: group, node: null, quotas: short, demand: missing, until, isEarned: false });
    else if (![...tables.reservations].some(({ owner, node }) => node && "kind" in owner))
      reserveNodes(tables, group, job, until);
    return;
  }
  for (const [bundle, node] of plan) moveBundle(tables, bundle, node);
  tables.pendingGroups.delete(group);
  tables.groups.touch(group);
  if (handle.state.kind === "pending") settle(tables, handle, EMPTY, out);
  if (job.gang === group) openLanes(tables, job);
}

/** Oldest first. One that does not fit is charged nothing. */
export function placeGroups(tables: Tables, out: Outbox): void {
  if (!tables.hasNewRoom || tables.pendingGroups.size === 0) return;
  tables.hasNewRoom = false;
  for (const group of [...tables.pendingGroups].sort((a, b) => a.serial - b.serial)) {
    const job = tables.jobs.get(group.handle.job);
    if (job?.isAdmitted) placeGroup(tables, group, job, out);
  }
}

/** The node's attempts must be gone already. */
export function displaceBundles(tables: Tables, node: Node): void {
  for (const bundle of node.bundles) {
    const { group } = bundle;
    moveBundle(tables, bundle, null);
    tables.groups.touch(group);
    group.isFeasible = null;
    if (!group.isRemoved) tables.pendingGroups.add(group);
  }
}

export function* stopTasksIn(tables: Tables, group: Group, out: Outbox): Generator<void> {
  for (const task of group.tasks) {
    if (!task.spec.task.life) cancelDescendants(tables, task, false, out);
    yield cancelOne(tables, task, " because its placement group was removed", false, out);
  }
}

/** False if it was removed already. */
export function removeGroup(tables: Tables, group: Group | undefined, out: Outbox): boolean {
  if (!group || group.isRemoved) return false;
  const { name, handle, bundles } = group;
  group.isRemoved = true;
  tables.groups.touch(group);
  tables.pendingGroups.delete(group);
  tables.removedGroups.add(group);
  tables.gangs.delete(group);
  unreserve(tables, group.reservations);
  if (name) tables.named.delete(name);
  for (const { node } of bundles) if (node) reindexNode(tables, node);
  if (handle.state.kind === "pending") {
    const error: ErrorRecord = { code: "CANCELLED", message: "The placement group was removed before it was placed." };
    settle(tables, handle, { kind: "failed", failure: newFailure(tables, handle.job, error) }, out);
  }
  tables.agenda.add(handle.job, stopTasksIn(tables, group, out));
  return true;
}

/** Gives back the bundles of removed groups in which nothing runs any more. */
export function releaseGroups(tables: Tables, out: Outbox): void {
  for (const group of tables.removedGroups) {
    if (group.tasks.size > 0 || group.bundles.some(({ allocations }) => allocations > 0)) continue;
    for (const bundle of group.bundles) moveBundle(tables, bundle, null);
    tables.removedGroups.delete(group);
    tables.groups.delete(group);
    accountTether(tables, group, -1);
    freeIfUnheld(tables, group.handle, out);
  }
}
