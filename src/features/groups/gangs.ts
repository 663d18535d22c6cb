// A gang's placeholders are the bundles of a group that its job's tasks wait for, and then replace one by one.
import { dismiss } from "../../handlers/senders.js";
import { mintIn, newIn } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { Gang } from "../../protocol/messages.js";
import { amountOf, formatAmounts, type Amounts } from "../../protocol/resources.js";
import { formatDuration, show } from "../../protocol/units.js";
import type { Decision } from "../../scheduler/decisions.js";
import { NONE } from "../../state/lists.js";
import { addHolder, without } from "../../state/objects.js";
import { headroomOf } from "../../state/quotas.js";
import type { Bundle, Job, Node } from "../../state/records.js";
import { ACTOR, freeOf, SLOT } from "../../state/shapes.js";
import { headOf, openTaskSets, type TaskSet } from "../../state/task-sets.js";
import { removeGroup } from "./removing.js";
import { indexGroup, newGroup, placeBundle, type Group, type GroupTables } from "./state.js";

export function openGang(tables: GroupTables, job: Job, { members, demand, timeout }: Gang): void {
  const handle = newIn(tables, job, mintIn(tables, job), null);
  const terms = { name: null, detached: false, strategy: "pack", isRemoved: false } as const;
  const stored = { ...terms, handle, serial: tables.nextSerial++, due: tables.now + timeout };
  indexGroup(tables, tables.groups.add(newGroup(stored, new Array<Amounts>(members).fill(demand))));
  addHolder(tables, job, handle);
}

/** Gives the node that now has its room free. */
function takePlaceholder(tables: GroupTables, bundle: Bundle, out: StepOutput): Node {
  const group = bundle.group as Group;
  const node = bundle.node as Node;
  placeBundle(tables, bundle, null);
  tables.groups.edit(group).bundles = without(group.bundles, bundle);
  if (group.bundles.length === 0) removeGroup(tables, group, out);
  return node;
}

function replaces({ job, shape }: TaskSet, { node, demand: placeholder }: Bundle): boolean {
  if (!node || shape.bundles || !shape.capable.has(node)) return false;
  // What asks for nothing runs beside the placeholders.
  if (shape.demand.every(([name, amount]) => amount === 0 || name === SLOT || name === ACTOR)) return false;
  return shape.demand.every(([name, amount]) => {
    const more = amount - amountOf(placeholder, name);
    const rooms = [
      freeOf(node, name, shape.isLasting),
      ...job.limits.map((quota) => headroomOf(quota, name, shape.isLasting)),
    ];
    return (more <= 0 || name === SLOT || name === ACTOR) && rooms.every((room) => more <= room);
  });
}

export function* replacePlaceholders(tables: GroupTables): Generator<Decision> {
  for (const gang of tables.gangs) {
    for (const taskSet of tables.jobs.get(gang.handle.job)?.taskSets.values() ?? NONE) {
      for (const bundle of tables.backlog.has(taskSet) ? gang.bundles : NONE) {
        const entry = taskSet.ready > 0 && replaces(taskSet, bundle) && headOf(tables, taskSet);
        if (entry) yield { kind: "replace", entry, vacate: (out) => takePlaceholder(tables, bundle, out) };
      }
    }
  }
}

/** Placeholders that no task has replaced by then are given back too. */
export function timeOutGangs(tables: GroupTables, out: StepOutput): void {
  for (const gang of tables.gangs) {
    if ((gang.due as Millis) > tables.now) continue;
    const job = tables.jobs.get(gang.handle.job) as Job;
    const { members, demand, timeout, style } = job.profile.gang as Gang;
    const wasPlaced = gang.handle.state.kind !== "pending";
    removeGroup(tables, gang, out);
    if (wasPlaced) continue;
    const what = `The gang of job ${show(job.profile.name)}, ${members} of ${formatAmounts(demand)}, was not placed in ${formatDuration(timeout)}`;
    const sender = tables.senders.get(job.id);
    if (style === "soft" || !sender) {
      warnOnce(tables, job, "gang", () => `${what}. It goes on as an ordinary job.`, out);
      openTaskSets(tables, job);
      continue;
    }
    const error: ErrorRecord = {
      code: "TIMEOUT",
      message: `${what}. Free some resources, ask for less, or use style "soft".`,
    };
    dismiss(tables, sender, "did not get its gang placed in time", error, out);
  }
}
