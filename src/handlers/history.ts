// The events that several handlers record.
import type { ErrorRecord } from "../protocol/errors.js";
import type { Events } from "../protocol/events.js";
import type { Millis } from "../protocol/ids.js";
import { clip } from "../protocol/thrown.js";
import type { Actor } from "../state/actors.js";
import { record } from "../state/events.js";
import { measure } from "../state/meters.js";
import type { Attempt, Job, Node, Task } from "../state/records.js";
import { resourcesOf } from "../state/status.js";
import type { Tables } from "../state/tables.js";
import { progressOf, tallyEnded } from "../state/tallies.js";
import { userOf } from "../state/tenants.js";
import { plainName } from "../state/tethers.js";

const LONGEST_CAUSE = 1000;

export function recordTask(
  tables: Tables,
  task: Task,
  type: Events["tasks"]["type"],
  attempt: Attempt | undefined,
  outcome: Millis | ErrorRecord,
): void {
  const { id, spec, tries } = task;
  const { name } = spec.task;
  const event: Events["tasks"] = {
    type,
    id,
    name,
    job: spec.job.id,
    attempt: tries.made + (type === "finished" ? 1 : 0),
  };
  if (attempt) {
    event.node = attempt.node.profile.name;
    if (attempt.placed) event.placed = attempt.placed;
    event.slot = attempt.slot;
    event.millis = typeof outcome === "number" ? outcome : tables.now - (attempt.sentAt ?? tables.now);
  }
  if (typeof outcome === "number") measure(tables.meters.run, outcome);
  else event.cause = clip(outcome.message, LONGEST_CAUSE);
  if (type !== "retrying") tallyEnded(tables, task, typeof outcome === "number" ? outcome : null);
  record(tables, "tasks", event);
}

export function recordActor(
  tables: Tables,
  actor: Actor,
  type: Events["actors"]["type"],
  details: Pick<Events["actors"], "node" | "cause"> = {},
): void {
  const { id, className, handle } = actor;
  record(tables, "actors", { type, id, class: className, name: plainName(actor), job: handle.job, ...details });
}

export function recordJob(tables: Tables, job: Job, type: Events["jobs"]["type"]): void {
  const { id, profile, fate } = job;
  record(tables, "jobs", {
    type,
    id,
    name: profile.name,
    queue: profile.queue,
    user: userOf(profile),
    ...(fate && { cause: fate }),
    ...(job.tallies.size > 0 && { progress: progressOf(job) }),
  });
}

export function recordNode(tables: Tables, { id, profile }: Node, type: Events["nodes"]["type"], cause?: string): void {
  record(tables, "nodes", { type, id, name: profile.name, ...(cause && { cause }) });
}

export function recordUse(tables: Tables): void {
  for (const node of tables.changedUse) {
    if (!tables.nodes.holds(node)) continue;
    record(tables, "resources", { type: "use", id: node.id, name: node.profile.name, resources: resourcesOf(node) });
  }
  tables.changedUse.clear();
}
