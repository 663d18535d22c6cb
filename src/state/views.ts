// The kernel's rows as operators see them.
import type { Owner } from "../protocol/access.js";
import { plainAmount, plainAmounts } from "../protocol/resources.js";
import type { NodeStatus } from "../protocol/status.js";
import type { ObjectRow, TaskRow } from "../protocol/views.js";
import { carrierOf, sizeOf } from "./objects.js";
import type { Job, Node, ObjectRecord, Task } from "./records.js";
import { userOf } from "./scopes.js";

export function resourcesOf({ offers, used }: Node): NodeStatus["resources"] {
  const use = (name: string, total: number): NodeStatus["resources"][string] => ({
    total: plainAmount(name, total),
    used: plainAmount(name, used.get(name) ?? 0),
  });
  return Object.fromEntries(offers.map(([name, total]) => [name, use(name, total)]));
}

export function nodeStatus(node: Node, partition: string): NodeStatus {
  const { id, profile, state, attempts } = node;
  return {
    id,
    name: profile.name,
    partition,
    state: state === "draining" ? "draining" : node.isDrained ? "drained" : "alive",
    resources: resourcesOf(node),
    foreign: Object.fromEntries(node.foreign.map(([name, amounts]) => [name, plainAmounts(amounts)])),
    labels: Object.fromEntries(profile.labels),
    tasks: attempts.size,
    usage: node.usage,
  };
}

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
    ...(state.kind === "delayed" && tries.charged > 0 && !spec.task.isWorkflow && { retryAt: state.until }),
    ...(spec.task.life && { isActor: true }),
  };
}

export function objectStateOf({ state }: ObjectRecord): ObjectRow["state"] {
  if (state.kind === "packed") return objectStateOf(state.pack);
  return state.kind !== "blob" ? state.kind : state.home ? "local" : "stored";
}

/** The names of the nodes that have a copy. */
export function holdersOf(object: ObjectRecord): string[] {
  const { state } = carrierOf(object);
  return state.kind === "blob" ? state.copies.map(({ profile }) => profile.name) : [];
}

export function objectRow(object: ObjectRecord): ObjectRow {
  const { id, job, madeBy, creator, state } = object;
  const size = state.kind === "packed" ? state.range[1] : sizeOf(state);
  return { id, job, name: madeBy, state: objectStateOf(object), size, creator, nodes: holdersOf(object) };
}

export function ownerOf(job: Job | undefined): Owner | undefined {
  return job && { queue: job.profile.queue, user: userOf(job.profile) };
}
