// Tasks and objects as operators see them.
import type { Owner } from "../../protocol/access.js";
import type { TaskId } from "../../protocol/ids.js";
import type { GraphTask, JobView, ObjectRow, TaskRow } from "../../protocol/views.js";
import { sizeOf } from "../../state/objects.js";
import type { Job, ObjectRecord, Task } from "../../state/records.js";
import { jobStatus } from "../../state/status.js";
import { Tables } from "../../state/tables.js";
import { progressOf } from "../../state/tallies.js";
import { userOf } from "../../state/tenants.js";

const STATES = {
  waiting: "waiting",
  delayed: "delayed",
  parked: "parked",
  ready: "ready",
  queued: "ready",
  assigned: "running",
} as const;

/** Undefined for one that has finished. */
export function taskStateOf({ state }: Task): TaskRow["state"] | undefined {
  return state.kind === "finished" ? undefined : STATES[state.kind];
}

export function taskRow(task: Task): TaskRow {
  const { id, spec, state, tries, parent } = task;
  const attempt = state.kind === "assigned" ? state.attempt : undefined;
  return {
    id,
    name: spec.task.name,
    job: spec.job.id,
    state: taskStateOf(task) ?? "running",
    attempt: tries.made + (attempt ? 1 : 0),
    node: attempt?.node.profile.name ?? null,
    progress: attempt?.progress ?? null,
    parent: parent?.id ?? null,
  };
}

export function objectStateOf({ state }: ObjectRecord): ObjectRow["state"] {
  return state.kind !== "blob" ? state.kind : state.home ? "local" : "stored";
}

export function objectRow(object: ObjectRecord): ObjectRow {
  const { id, job, maker, creator, state } = object;
  const nodes = state.kind === "blob" ? state.copies.map(({ profile }) => profile.name) : [];
  return { id, job, name: maker?.name ?? null, state: objectStateOf(object), size: sizeOf(state), creator, nodes };
}

export function ownerOf(job: Job | undefined): Owner | undefined {
  return job && { queue: job.profile.queue, user: userOf(job.profile) };
}

export function jobView(tables: Tables, job: Job): JobView {
  const graph = [...(job.sketch?.values() ?? [])].map(({ outcome, ...sketch }): GraphTask => {
    const task = tables.tasks.get(sketch.id as TaskId);
    return { ...sketch, state: outcome ?? (task && taskStateOf(task)) ?? "finished" };
  });
  return {
    ...jobStatus(job, tables.setup.partition),
    cause: job.fate,
    progress: progressOf(job),
    graph: job.sketch && graph,
  };
}
