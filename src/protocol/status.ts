import type { Strategy } from "./requests.js";
import type { SweepStatus } from "./sweeps.js";
import type { OrphanStatus } from "./targets.js";
import type { Usage } from "./usage.js";

/** A node, as `status` gives it. */
export interface NodeStatus {
  id: string;
  name: string;
  partition: string;
  /** One that is `drained` stays and takes no new work; one that is `draining` is leaving. */
  state: "alive" | "drained" | "draining";
  resources: Record<string, { total: number; used: number }>;
  /** What else on its machine uses, by name. It counts as used. */
  foreign: Record<string, Record<string, number>>;
  labels: Record<string, string>;
  /** Attempts that are running or queued there. */
  tasks: number;
  /** What it last reported of its machine; null until it has. */
  usage: Usage | null;
}

/** A job, as `status` gives it. */
export interface JobStatus {
  id: string;
  name: string;
  partition: string;
  queue: string;
  user: string;
  /** It is `waiting` for its turn under a `maxapplications`, or for its gang. */
  state: "waiting" | "running" | "finishing" | "ending";
  tags: Record<string, string>;
  /** Its unfinished tasks, and those that have ended so far. */
  tasks: number;
  finished: number;
  failed: number;
  cancelled: number;
  /** Whether it has no driver, and stays for new work. */
  isStanding: boolean;
  /** Null for one that release 0.1 has started. */
  started: number | null;
  /** Why some of its tasks can start on no node, and what to do. */
  problem: string | null;
}

/** An actor or a pool, as `status` gives it. */
export interface ActorStatus {
  id: string;
  class: string;
  name: string | null;
  job: string;
  detached: boolean;
  /** `starting` also covers a restart. A pool is `alive` while any member is. */
  state: "starting" | "alive";
  /** Where it lives; for a pool, where each live member does. */
  nodes: string[];
  /** Its unfinished calls. */
  calls: number;
}

/** A placement group, as `status` gives it. */
export interface GroupStatus {
  id: string;
  name: string | null;
  job: string;
  detached: boolean;
  strategy: Strategy;
  state: "pending" | "placed" | "removing";
  /** The node of each bundle; null while it has none. */
  nodes: (string | null)[];
}

/** A tenant queue, as `status` gives it. */
export interface QueueStatus {
  path: string;
  partition: string;
  /** A `dynamic` one was made by a rule; a `draining` one is no longer in the file. Both go when they are empty. */
  state: "configured" | "dynamic" | "draining";
  guaranteed: Record<string, number>;
  max: Record<string, number>;
  used: Record<string, number>;
  /** Drivers' jobs that run in it or below it. */
  jobs: number;
  /** Its own tasks that are ready, since when the first of them is, and the queues that have the most of what it needs. */
  waiting: { tasks: number; since: number; behind: string[] } | null;
}

/** Why a deployment takes no new messages, and what to do. */
export const PAUSE_CAUSES = {
  tasks:
    "It has as many unfinished tasks as it may: add nodes, or raise HEDDLE_DEPLOYMENT_CREDIT and Redis's maxmemory.",
  arguments:
    "The arguments of its unfinished tasks have used its credit: add nodes, or raise HEDDLE_JOB_CREDIT and Redis's maxmemory.",
  memory: "Redis is short of memory: see that answers are read and that S3 can be reached, or raise maxmemory.",
  operator: 'An operator has paused it, so none of its runs starts: go on with "heddle resume".',
};
export type PauseCause = keyof typeof PAUSE_CAUSES;

/** A deployment whose new messages wait in their broker. */
export interface PausedStatus {
  deployment: string;
  job: string;
  cause: PauseCause;
}

export interface Tally {
  count: number;
  bytes: number;
}

/** A snapshot of a cluster, as `heddle status --json` prints it. */
export interface Status {
  /** `holder` names the replica that schedules the partition, or is null while none does. */
  partitions: { name: string; holder: string | null }[];
  /** Empty without a tenant file. */
  queues: QueueStatus[];
  /** Those that have joined and not left. */
  nodes: NodeStatus[];
  jobs: JobStatus[];
  actors: ActorStatus[];
  groups: GroupStatus[];
  /** `warnings` name the targets that have more in use than their limit, or a resource in use that they no longer know. */
  targets: { count: number; warnings: string[]; orphans: OrphanStatus[] };
  sweeps: SweepStatus[];
  paused: PausedStatus[];
  /** Redis's memory in bytes, and the limit that heddle keeps to. Null while no replica measures it. */
  redis: { used: number; limit: number } | null;
  /** `running` includes the tasks that are queued on a node; those that have ended are totals. */
  tasks: { waiting: number; ready: number; running: number; finished: number; failed: number; cancelled: number };
  /** Users' objects, those that tasks have yet to make too. Code is not counted. */
  objects: Tally;
  /** All fetches of large objects by nodes so far. */
  transfers: Tally;
  /** Those of them that came from another node, and not from S3. */
  peerTransfers: Tally;
}

export function mergeStatus(parts: Status[]): Status {
  const sum = (pick: (part: Status) => number): number => parts.reduce((total, part) => total + pick(part), 0);
  const tasks = (state: keyof Status["tasks"]): number => sum((part) => part.tasks[state]);
  const tally = (name: "objects" | "transfers" | "peerTransfers"): Tally => ({
    count: sum((part) => part[name].count),
    bytes: sum((part) => part[name].bytes),
  });
  return {
    partitions: parts.flatMap((part) => part.partitions),
    queues: parts.flatMap((part) => part.queues),
    nodes: parts.flatMap((part) => part.nodes),
    jobs: parts.flatMap((part) => part.jobs),
    actors: parts.flatMap((part) => part.actors),
    groups: parts.flatMap((part) => part.groups),
    targets: {
      count: sum((part) => part.targets.count),
      warnings: parts.flatMap((part) => part.targets.warnings),
      orphans: parts.flatMap((part) => part.targets.orphans),
    },
    sweeps: parts.flatMap((part) => part.sweeps),
    paused: parts.flatMap((part) => part.paused),
    redis: parts.find((part) => part.redis)?.redis ?? null,
    tasks: {
      waiting: tasks("waiting"),
      ready: tasks("ready"),
      running: tasks("running"),
      finished: tasks("finished"),
      failed: tasks("failed"),
      cancelled: tasks("cancelled"),
    },
    objects: tally("objects"),
    transfers: tally("transfers"),
    peerTransfers: tally("peerTransfers"),
  };
}

/** What `heddle check` has found. */
export interface CheckReport {
  at: number;
  partitions: number;
  tasks: number;
  objects: number;
  blobs: number;
  breaches: string[];
}
