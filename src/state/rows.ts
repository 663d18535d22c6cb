// Makes rows with their derived fields empty, for handlers and for the loader alike.
import Denque from "denque";
import type { JobId, NodeId, ObjectId, SpecId, TaskId } from "../protocol/ids.js";
import type { JobProfile, NodeProfile } from "../protocol/messages.js";
import { uniformSpec, type TaskSpec } from "../protocol/options.js";
import type { Amounts } from "../protocol/resources.js";
import { bundleOwnerAt } from "./handles.js";
import { NONE } from "./lists.js";
import { newBooks, newQuota } from "./quotas.js";
import {
  PENDING,
  UNTRIED,
  type Account,
  type Allocation,
  type Job,
  type Node,
  type ObjectRecord,
  type Sender,
  type Spec,
  type Task,
} from "./records.js";
import { capacityOf, needsOf } from "./shapes.js";
import type { Tables } from "./tables.js";

export function newSender(
  stored: Pick<Sender, "id" | "address" | "heartbeat" | "timeout" | "handled" | "sent" | "sentEpoch">,
): Sender {
  return {
    ...stored,
    isOutdated: false,
    heardAt: 0,
    confirmed: 0,
    stalledSince: 0,
    unread: new Denque(),
    unreadWeight: 0,
    heldBack: new Denque(),
  };
}

export function newJob(id: JobId, profile: JobProfile, owner: Job["owner"] = "driver"): Job {
  const own = newQuota(`job ${id}`);
  return {
    kind: "job",
    id,
    profile,
    owner,
    phase: "running",
    code: new Set(),
    unobserved: { count: 0, errors: [] },
    failedHolders: new Set(),
    warned: new Set(),
    fate: null,
    started: null,
    serial: 0,
    isAdmitted: true,
    admissionSerial: 0,
    isPrivate: false,
    own,
    quotas: [own],
    limits: NONE,
    barrier: null,
    heldTasks: [],
    held: null,
    watches: null,
    tasks: new Set(),
    objects: new Set(),
    attempts: new Set(),
    specs: new Map(),
    taskSets: new Map(),
    durations: new Map(),
    plans: new Set(),
    keptCode: NONE,
    handles: new Set(),
    claims: 0,
    unfinished: 0,
    argumentBytes: 0,
    storedBytes: 0,
  };
}

export function newAccount(amounts: Amounts): Account {
  return { capacity: capacityOf(amounts), ...newBooks(), resuming: new Set() };
}

export function newNode(id: NodeId, profile: NodeProfile, joined: number): Node {
  return {
    id,
    profile,
    joined,
    state: "joining",
    ...newAccount(profile.capacity),
    offers: profile.capacity,
    isDrained: false,
    foreign: NONE,
    usage: null,
    idleSince: null,
    bundles: new Set(),
    attempts: new Set(),
    copies: new Set(),
  };
}

/** A deployment's calls share one spec object, so its key is made once. */
const specKeys = new WeakMap<TaskSpec, string>();

export function specKey(task: TaskSpec): string {
  let key = specKeys.get(task);
  if (key === undefined) specKeys.set(task, (key = JSON.stringify(uniformSpec(task))));
  return key;
}

export function newSpec(tables: Tables, id: SpecId, job: Job, given: TaskSpec): Spec {
  const task = uniformSpec(given);
  const needs = needsOf(task);
  const callee = task.method && tables.handles.get(task.method.actor);
  const group = task.group && bundleOwnerAt(tables, task.group.id);
  return {
    id,
    job,
    task,
    key: specKey(given),
    needs,
    shapeKey: JSON.stringify(needs),
    callee,
    group,
    tasks: 0,
  };
}

export function newObject(id: ObjectId, job: JobId, creator: TaskId | null): ObjectRecord {
  return {
    kind: "object",
    id,
    job,
    creator,
    state: PENDING,
    attempt: 0,
    holders: NONE,
    watches: NONE,
    keyed: null,
    excused: false,
    digest: null,
    implied: false,
    referrer: null,
    pins: 0,
    madeBy: null,
    waiters: null,
  };
}

export function newTask(id: TaskId, spec: Spec, serial: number, depth: number): Task {
  return {
    kind: "task",
    id,
    spec,
    serial,
    parent: null,
    depth,
    args: null,
    inputs: NONE,
    refs: NONE,
    state: { kind: "waiting", missing: 0 },
    tries: UNTRIED,
    cancelling: null,
    usesKeys: false,
    caller: null,
    trace: null,
    inRetry: null,
    rerun: null,
    outlives: false,
    terms: null,
    outputs: NONE,
    children: null,
    root: null,
  };
}

type StoredAllocation = Pick<Allocation, "id" | "node" | "bundle" | "taskSet" | "serial">;

export function newAllocation({ id, node, bundle, taskSet, serial }: StoredAllocation): Allocation {
  return {
    id,
    node,
    bundle,
    taskSet,
    lent: false,
    serial,
    isPreempted: false,
    attempts: 0,
    waiting: 0,
    load: 0,
    makers: new Set(),
  };
}
