// What operators are shown. These are the shapes of the HTTP API and of `--json`.
import type { Events } from "./events.js";
import type { Millis } from "./ids.js";
import type { Strategy } from "./requests.js";
import type { ActorStatus, GroupStatus, JobStatus, NodeStatus, QueueStatus } from "./status.js";
import type { SweepStatus } from "./sweeps.js";
import type { TargetStatus } from "./targets.js";
import type { ExecutorUsage } from "./usage.js";

/** `waiting` is for inputs, `delayed` for a time, `parked` for a target, and `ready` for a node or an actor. */
export const TASK_STATES = ["waiting", "delayed", "parked", "ready", "running"] as const;

export interface TaskRow {
  id: string;
  name: string;
  job: string;
  state: (typeof TASK_STATES)[number];
  /** The one that runs, or else the last; 0 before the first. */
  attempt: number;
  node: string | null;
  progress: number | null;
  parent: string | null;
}

export interface ObjectRow {
  id: string;
  job: string;
  /** Of the task that makes it, where that is known. */
  name: string | null;
  state: "pending" | "uploading" | "inline" | "stored" | "local" | "list" | "alias" | "failed";
  size: number;
  /** The id of the task that made it; null for a driver. */
  creator: string | null;
  /** The nodes that have a copy. */
  nodes: string[];
}

export interface ExecutorRow extends ExecutorUsage {
  node: string;
}

export interface DeploymentRow {
  name: string;
  job: string;
  queue: string;
  hasCredit: boolean;
  /** The current one first. */
  versions: { version: string; deployedAt: Millis; tasks: string[] }[];
}

export interface ScheduleRow {
  name: string;
  job: string;
  queue: string;
  task: string;
  cron: string;
  tz: string;
  overlap: string;
  next: Millis | null;
}

export interface Rows {
  jobs: JobStatus;
  tasks: TaskRow;
  objects: ObjectRow;
  nodes: NodeStatus;
  executors: ExecutorRow;
  actors: ActorStatus;
  groups: GroupStatus;
  queues: QueueStatus;
  targets: TargetStatus;
  sweeps: SweepStatus;
  deployments: DeploymentRow;
  schedules: ScheduleRow;
}

export type ListName = keyof Rows;

export const LIST_NAMES = [
  "jobs",
  "tasks",
  "objects",
  "nodes",
  "executors",
  "actors",
  "groups",
  "queues",
  "targets",
  "sweeps",
  "deployments",
  "schedules",
] as const satisfies ListName[];

/** A row must match all that are given. */
export interface Filter {
  job?: string | undefined;
  /** A part of its name, in any letter case; for targets also a pattern. */
  name?: string | undefined;
  state?: string | undefined;
  node?: string | undefined;
  /** A tenant queue, with those below it. */
  queue?: string | undefined;
}

export const LONGEST_PAGE = 1000;

export interface Page<Row> {
  rows: Row[];
  /** Where to go on; null at the end. A page may be short, or empty, before the end. */
  next: string | null;
}

/** A job's calls of one name. */
export interface NameProgress {
  name: string;
  pending: number;
  running: number;
  finished: number;
  failed: number;
  /** The time that the finished ones ran, in all. */
  millis: Millis;
  /** The names of the tasks whose results they read, and of those that called them. */
  after: string[];
  calledBy: string[];
}

export interface GraphTask {
  id: string;
  name: string;
  state: TaskRow["state"] | "finished" | "failed";
  /** The tasks whose results it reads. */
  after: string[];
  parent: string | null;
}

export interface JobView extends Omit<JobStatus, "state"> {
  state: JobStatus["state"] | "ended";
  /** Why it ended, if not because its work was done. */
  cause: string | null;
  progress: NameProgress[];
  /** Every task of a small job that still runs. Otherwise null, and `progress` is its graph, grouped by name. */
  graph: GraphTask[] | null;
}

export type ReasonKind =
  | "upload"
  | "delay"
  | "backoff"
  | "no-node"
  | "busy"
  | "locality"
  | "tenant"
  | "admission"
  | "gang"
  | "group"
  | "target"
  | "ancestor"
  | "actor"
  | "reader"
  | "running"
  | "hidden";

export interface Reason {
  kind: ReasonKind;
  text: string;
  remedy: string | null;
}

/** Why an attempt went to its node. */
const PLACEMENTS = {
  only: "it was the only node that fits",
  inputs: "all of its large inputs were there",
  nearest: "it had the fewest bytes to fetch among the nodes with room",
  room: "it was the node with room that the partition's policy prefers",
  first: "it was the first node with room",
  queued: "it shares an allocation with other short or concurrent calls there",
  bundle: "its bundle is there",
  actor: "its actor lives there",
} as const;

export type Placed = keyof typeof PLACEMENTS;

export function describePlacement(node: string, placed: Placed): string {
  return `It went to node ${JSON.stringify(node)} because ${PLACEMENTS[placed]}.`;
}

export type TaskEvent = Events["tasks"] & { at: Millis };

export interface Explanation {
  id: string;
  job: string;
  /** While it is unfinished. */
  task: (TaskRow & { needs: Record<string, number>; labels: Record<string, string>; retries: number }) | null;
  /** While something holds it. A task has the id of its first result. */
  object:
    | (ObjectRow & {
        heldBy: string[];
        aliasOf: string | null;
        error: { code: string; message: string; stack: string | null } | null;
      })
    | null;
  /** The unfinished tasks through which it waits, each an input of the one before. The last is the root cause. */
  through: { id: string; name: string }[];
  /** Why the root cause, or else the task itself, has not ended. */
  reason: Reason | null;
  /** Why its present or last attempt went to its node, as a sentence. */
  placement: string | null;
  /** Those that have ended, as far as the history goes. */
  attempts: TaskEvent[];
}

export interface Wanted {
  resources: Record<string, number>;
  labels: Record<string, string>;
  count: number;
  /** Actors take no slot, and no CPU that is only lent. */
  isActor?: true;
}

/** What an autoscaler needs to know of a partition. */
export interface Demand {
  partition: string;
  /** Work that more nodes would let run. What a tenant's or a target's limit holds back is left out. */
  unmet: Wanted[];
  /** Placement groups and gangs that wait, each to be placed whole. `nodes` are the ids of those with its other bundles. */
  groups: { strategy: Strategy; bundles: Record<string, number>[]; nodes: string[] }[];
  /** What users want the nodes to be able to hold, used or not. */
  minimum: (Wanted & { user: string })[];
  nodes: (Pick<NodeStatus, "id" | "name" | "state" | "resources" | "labels"> & {
    idleFor: Millis | null;
    /** How many tasks without a CPU it runs, how many actors, and the CPUs that waiting tasks have lent back. */
    slots: number;
    actors: number;
    lent: number;
  })[];
}

/** The upper bounds of a histogram's buckets. Its counts have one more, for all above. */
export const BUCKET_MILLIS = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000, 3_600_000,
];

export interface Histogram {
  counts: number[];
  sum: Millis;
}

/** What a holder has measured since it loaded the partition. */
export interface Meters {
  /** From ready to sent to a node. */
  wait: Histogram;
  run: Histogram;
  commit: Histogram;
  /** How long the last input that it handled had been in the inbox. */
  inboxLag: Millis;
  /** Large inputs that were on their task's node, and that were not. */
  localityHits: number;
  localityMisses: number;
}

/** A partition's inner state, for whoever debugs it. It has no values, arguments or secrets. */
export interface Dump {
  partition: string;
  now: Millis;
  rows: Record<string, number>;
  tasks: Record<string, number>;
  lanes: { job: string; shape: string; ready: number; allocations: number; capable: number; roomy: number }[];
  senders: {
    id: string;
    silentFor: Millis;
    handled: number;
    sent: number;
    unreadBytes: number;
    unconfirmedOrders: number;
  }[];
  reservations: { node: string | null; resources: Record<string, number>; until: Millis }[];
  redisMemory: { used: number; limit: number | null };
  meters: Meters;
}
