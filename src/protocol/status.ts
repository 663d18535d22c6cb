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
  /** `running` includes the tasks that are queued on a node; `finished` and `failed` are totals. */
  tasks: { waiting: number; ready: number; running: number; finished: number; failed: number };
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
    tasks: {
      waiting: tasks("waiting"),
      ready: tasks("ready"),
      running: tasks("running"),
      finished: tasks("finished"),
      failed: tasks("failed"),
    },
    objects: tally("objects"),
    transfers: tally("transfers"),
    peerTransfers: tally("peerTransfers"),
  };
}
