// Asking for a placement group, finding one, and calling tasks in it.
import { memoryRefusal, orThrow, type Caller } from "../../handlers/callers.js";
import { mintIn, newIn, queueJob } from "../../handlers/standing.js";
import { RejectedError } from "../../protocol/errors.js";
import type { TaskSpec } from "../../protocol/options.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import type { FoundGroup, RequestOf } from "../../protocol/requests.js";
import { formatAmounts } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { explainTooLarge } from "../../scheduler/unfit.js";
import { nameId, totalOf } from "../../state/handles.js";
import { addHolder } from "../../state/objects.js";
import { tooSmallFor } from "../../state/quotas.js";
import type { ObjectRecord } from "../../state/records.js";
import { isLargeEnough } from "../../state/shapes.js";
import { indexGroup, newGroup, type GroupTables } from "./state.js";

export function onGroup(tables: GroupTables, caller: Caller, request: RequestOf<"group">): ObjectRecord {
  const { bundles, strategy, detached } = request;
  const { queue } = caller.job.profile;
  const name = request.name && nameId(queue, "group", request.name);
  if (name && tables.groupsByName.has(name))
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

export function onFindGroup(tables: GroupTables, caller: Caller, { name }: RequestOf<"findGroup">): FoundGroup {
  const { queue } = caller.job.profile;
  const group = tables.groupsByName.get(nameId(queue, "group", name));
  if (!group) {
    throw new RejectedError(
      `No group is named ${show(name)} in queue ${queue}. One that should outlive its job must be detached.`,
    );
  }
  addHolder(tables, caller.holder, group.handle);
  return { id: group.id, size: group.bundles.length };
}

/** Why a task could never run in the group that it names, if so. */
export function groupProblem(tables: GroupTables, spec: TaskSpec): string | undefined {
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
