// Makes rows with their derived fields empty, for handlers and for the loader alike.
import Denque from "denque";
import type { JobId, NodeId, ObjectId, SpecId, TaskId } from "../protocol/ids.js";
import type { JobProfile, NodeProfile, TaskSpec } from "../protocol/messages.js";
import type { Amounts } from "../protocol/resources.js";
import { NONE } from "./lists.js";
import { newQuota } from "./quotas.js";
import { PENDING, UNTRIED } from "./records.js";
import type { Account, Allocation, Job, Node, ObjectRecord, Sender, Spec, Task } from "./records.js";
import { capacityOf, needsOf } from "./shapes.js";
import type { Tables } from "./tables.js";
import { tallyFor } from "./tallies.js";

export function newSender(stored: Pick<Sender, "id" | "address" | "heartbeat" | "handled" | "sent">): Sender {
  return { ...stored, heardAt: 0, unread: new Denque(), unreadWeight: 0, heldBack: new Denque() };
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
    warned: new Set(),
    fate: null,
    serial: 0,
    isAdmitted: true,
    tenant: null,
    own,
    quotas: [own],
    limits: NONE,
    gang: null,
    held: null,
    watches: null,
    tasks: new Set(),
    objects: new Set(),
    attempts: new Set(),
    specs: new Map(),
    lanes: new Map(),
    durations: new Map(),
    tallies: new Map(),
    sketch: null,
    plans: new Set(),
    tethers: new Set(),
    claims: 0,
    unfinished: 0,
    argumentBytes: 0,
    storedBytes: 0,
  };
}

export function newAccount(amounts: Amounts): Account {
  return {
    capacity: capacityOf(amounts),
    used: new Map(),
    leaving: new Map(),
    held: new Map(),
    lent: 0,
    resuming: new Set(),
  };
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
    outbox: new Denque(),
    stalledSince: 0,
    relayedAt: 0,
  };
}

/** A deployment's calls share one spec object, so its key is made once. */
const specKeys = new WeakMap<TaskSpec, string>();

export function specKey(task: TaskSpec): string {
  let key = specKeys.get(task);
  if (key === undefined) specKeys.set(task, (key = JSON.stringify(uniform(task))));
  return key;
}

/** With every field in one order, so that V8 sees one shape in the loops that read specs. */
function uniform(task: TaskSpec): TaskSpec {
  const { name, code, demand, labels, returns, retries, retryOn, backoff, timeout, priority, readonly } = task;
  const { concurrency, window, group, life, method, targeting, durable } = task;
  return {
    name,
    code,
    demand,
    labels,
    returns,
    retries,
    retryOn,
    backoff,
    timeout,
    priority,
    readonly,
    concurrency,
    window,
    group,
    life,
    method,
    targeting,
    durable,
  };
}

export function newSpec(tables: Tables, id: SpecId, job: Job, given: TaskSpec): Spec {
  const task = uniform(given);
  const needs = needsOf(task);
  const actor = task.method && tables.actors.get(task.method.actor);
  const group = task.group && tables.groups.get(task.group.id);
  return {
    id,
    job,
    task,
    key: specKey(given),
    tally: tallyFor(tables, job, task.name),
    needs,
    shapeKey: JSON.stringify(needs),
    actor,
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
    keyed: false,
    keyOwner: null,
    excused: false,
    implied: false,
    pins: 0,
    maker: null,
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
    outputs: NONE,
    children: null,
    root: null,
  };
}

type StoredAllocation = Pick<Allocation, "id" | "node" | "bundle" | "lane" | "serial">;

export function newAllocation({ id, node, bundle, lane, serial }: StoredAllocation): Allocation {
  return {
    id,
    node,
    bundle,
    lane,
    lent: false,
    serial,
    isPreempted: false,
    attempts: 0,
    waiting: 0,
    load: 0,
    tail: null,
  };
}
