// What operators are shown. These are the shapes of the HTTP API and of `--json`.
import type { Events, Topic } from "./events.js";
import type { Millis } from "./ids.js";
import type { Strategy } from "./requests.js";
import type { JobStatus, NodeStatus } from "./status.js";
import type { ExecutorUsage } from "./usage.js";
import type { JournalView } from "./workflows.js";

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
  /** For one that waits between two attempts, when the next begins. */
  retryAt?: Millis;
  /** It is an actor's life, which a cancel ends. */
  isActor?: true;
}

export const OBJECT_STATES = ["pending", "uploading", "inline", "stored", "local", "list", "alias", "failed"] as const;

export interface ObjectRow {
  id: string;
  job: string;
  /** Of the task that makes it, where that is known. */
  name: string | null;
  state: (typeof OBJECT_STATES)[number];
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
  isPaused: boolean;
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

export interface DeadLetterRow {
  id: string;
  at: Millis;
  broker: "amqp" | "bullmq";
  key: string | null;
  reason: string;
  size: number;
  /** The start of its text; null if it is not text, or so large that only its own route reads it. */
  message: string | null;
}

// `heddle list` reads these three from Redis, and gives their times as text.
export interface StoredDeployment extends Omit<DeploymentRow, "job" | "versions"> {
  partition: string;
  version: string | undefined;
  versions: { version: string; deployedAt: string; tasks: string[] }[];
  allowFile: readonly string[];
}
export interface StoredSchedule extends Omit<ScheduleRow, "job" | "next"> {
  partition: string;
  next: string | null;
  lastKey: string | null;
}
export type StoredDeadLetter = Pick<DeadLetterRow, "id" | "broker" | "key" | "reason"> & { time: string };

/** An event as the history gives it. `cursor` is its number in its topic. */
export type Recorded<Of extends Topic = Topic> = Events[Of] & { at: Millis; cursor: number };

/** A job or a task that has ended. */
export type PastRow<Of extends "jobs" | "tasks" = "jobs" | "tasks"> = Recorded<Of> & {
  state: string;
  partition: string;
};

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
  cancelled?: number;
  /** How many of the finished ones came from the cache, and how many ran though they have one. */
  cached?: number;
  missed?: number;
  /** The time that the finished ones ran, in all. */
  millis: Millis;
  /** The names of the tasks whose results they read, and of those that called them. */
  after: string[];
  calledBy: string[];
}

export function countOutcome(progress: NameProgress[], outcome: "finished" | "failed" | "cancelled"): number {
  return progress.reduce((total, each) => total + (each[outcome] ?? 0), 0);
}

export function countEnded(progress: NameProgress[]): number {
  return countOutcome(progress, "finished") + countOutcome(progress, "failed") + countOutcome(progress, "cancelled");
}

export interface GraphTask {
  id: string;
  name: string;
  state: TaskRow["state"] | "finished" | "failed" | "cancelled";
  /** The tasks whose results it reads. */
  after: string[];
  parent: string | null;
}

export interface JobView extends Omit<JobStatus, "state"> {
  state: JobStatus["state"] | "ended";
  /** Why it ended, if not because its work was done. */
  cause: string | null;
  ended: Millis | null;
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
  | "workflow"
  | "cache"
  | "lineage"
  | "paused"
  | "serial"
  | "batch"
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

/** An attempt on a time axis. */
export interface Span {
  id: string;
  name: string;
  job: string;
  node: string;
  /** A row of its node, in which no two spans overlap. */
  lane: number;
  start: Millis;
  millis: Millis;
  outcome: Events["tasks"]["type"];
  attempt: number;
}

export interface Explanation {
  id: string;
  job: string;
  /** While it is unfinished. */
  task: (TaskRow & { needs: Record<string, number>; labels: Record<string, string>; retries: number }) | null;
  /** Previews: of its arguments while it is unfinished, and of its result while something holds that. */
  input?: string;
  result?: string;
  /** For a workflow, while its journal is kept. */
  run?: JournalView;
  /** For a task with a cache: that it got its result from there, or why not. */
  cache?: string;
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

export interface DemandReport extends Pick<Demand, "partition" | "groups" | "nodes"> {
  /** By resource, what the shapes and groups that wait add up to. */
  unmet: Record<string, number>;
  /** By resource, what the nodes should offer together: what is used and unmet, or the minimum if that is more. */
  wanted: Record<string, number>;
  shapes: Wanted[];
  /** Null stands for another user. */
  minimum: (Wanted & { user: string | null })[];
}

/** The upper bounds of a histogram's buckets. Its counts have one more, for all above. */
export const BUCKET_MILLIS = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000, 3_600_000,
];

export interface Histogram {
  counts: number[];
  sum: Millis;
}

/** What a leader has measured since it loaded the partition. */
export interface Meters {
  /** From ready to sent to a node. */
  wait: Histogram;
  run: Histogram;
  commit: Histogram;
  /** How long steps took, and how that time is shared among the handlers. */
  step: Histogram;
  handlers: Record<string, Millis>;
  /** How late the leader's timers were. */
  loopLag: Histogram;
  droppedRecords: number;
  /** How long the last input that it handled had been in the inbox. */
  inboxLag: Millis;
  /** Large inputs that were on their task's node, and that were not. */
  localityHits: number;
  localityMisses: number;
  /** How often S3 did not delete or list blobs. */
  cleanupFailures: number;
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
