// A gang's placeholders are the bundles of a group that its job's tasks wait for, and then replace one by one.
import type { ErrorRecord } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Gang } from "../protocol/messages.js";
import { formatAmounts } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { formatDuration, show } from "../protocol/units.js";
import { indexGroup, newGroup } from "../state/groups.js";
import type { Bundle } from "../state/groups.js";
import { openLanes } from "../state/lanes.js";
import { moveBundle } from "../state/ledger.js";
import { addHolder } from "../state/objects.js";
import type { Job, Node } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { removeGroup } from "./groups.js";
import type { Outbox } from "./outbox.js";
import { dismiss } from "./senders.js";
import { mintIn, newIn } from "./standing.js";
import { warnOnce } from "./warnings.js";

export function openGang(tables: Tables, job: Job, { members, demand, timeout }: Gang): void {
  const handle = newIn(tables, job, mintIn(tables, job), null);
  const terms = { name: null, detached: false, strategy: "pack", isRemoved: false } as const;
  const stored = { ...terms, handle, serial: tables.nextSerial++, due: tables.now + timeout };
  indexGroup(tables, tables.groups.add(newGroup(stored, new Array<Amounts>(members).fill(demand))));
  addHolder(tables, job, handle);
}

/** Gives the node that now has its room free. */
export function takePlaceholder(tables: Tables, bundle: Bundle, out: Outbox): Node {
  const { group } = bundle;
  const node = bundle.node as Node;
  moveBundle(tables, bundle, null);
  group.bundles = group.bundles.filter((each) => each !== bundle);
  tables.groups.touch(group);
  if (group.bundles.length === 0) removeGroup(tables, group, out);
  return node;
}

/** Placeholders that no task has replaced by then are given back too. */
export function timeOutGangs(tables: Tables, out: Outbox): void {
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
      openLanes(tables, job);
      continue;
    }
    const error: ErrorRecord = {
      code: "TIMEOUT",
      message: `${what}. Free some resources, ask for less, or use style "soft".`,
    };
    dismiss(tables, sender, "did not get its gang placed in time", error, out);
  }
}
