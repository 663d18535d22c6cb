import type { Millis } from "../protocol/ids.js";
import { DEFAULT_LIMITS, type Limits } from "../protocol/limits.js";
import { DEFAULT_WEIGHTS, type PartitionPolicy } from "../protocol/tenants.js";
import { KIB, MIB } from "../protocol/units.js";

export const ALGORITHMS = ["locality", "naive"] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

/** How a leader runs its partition. */
export interface Policy {
  algorithm: Algorithm;
  heartbeat: Millis;
  /** A sender is dead after this many; Infinity where senders share the core's process. */
  missedHeartbeats: number;
  limits: Limits;
  /** A driver's new work waits while its unfinished tasks' arguments are this large. */
  jobCredit: number;
  /** A deployment's new messages wait while it has this many unfinished tasks. */
  deploymentCredit: number;
  /** Values and work for a sender wait while it has this much unread. */
  replyCredit: number;
  /** The weight at which each part of a step (inputs, cascades, dispatch) stops. */
  stepWeight: number;
  /** Ended keys that weigh less than this are not worth an archive's row. */
  leastArchive: number;
  /** How many task events the history keeps. */
  taskEvents: number;
  /** How long code stays after its last job, so that the next run need not upload it. */
  codeKeep: Millis;
  /** The bytes of cached results that each tenant queue may have. */
  cacheBudget: number;
  /** How long the records of runs are kept, their bytes in the blob store, and how many make a segment. */
  runKeep: { failed: Millis; other: Millis };
  runBudget: number;
  segmentRecords: number;
  /** Whether work that has long found no room may keep some from smaller work. */
  reserves: boolean;
}

export const DEFAULT_POLICY: Policy = {
  algorithm: "locality",
  heartbeat: 3000,
  missedHeartbeats: 5,
  limits: DEFAULT_LIMITS,
  jobCredit: 256 * MIB,
  deploymentCredit: 200_000,
  replyCredit: 8 * MIB,
  stepWeight: 2 * MIB,
  leastArchive: 64 * KIB,
  taskEvents: 100_000,
  codeKeep: 24 * 3_600_000,
  cacheBudget: 10 * 1024 * MIB,
  runKeep: { failed: 30 * 86_400_000, other: 7 * 86_400_000 },
  runBudget: 1024 * MIB,
  segmentRecords: 1000,
  reserves: true,
};

export interface Setup {
  partition: string;
  /** Unique to this load of the tables, even across a rollback. It starts every id that they mint. */
  epoch: string;
  /** Starts every blob key of the partition. */
  blobPrefix: string;
  /** The run of the Redis server from which the tables were loaded. New blob keys name it. */
  generation?: string;
  policy: Policy;
  /** For the meters alone: nothing is decided by it. */
  clock?: () => Millis;
}

export const DEFAULT_NODE_ORDER: Pick<PartitionPolicy, "nodeSort" | "weights"> = {
  nodeSort: "fair",
  weights: DEFAULT_WEIGHTS,
};

/** A reservation lapses, since what it waits for may never end or may need the room itself. The next lasts twice as long. */
export const FIRST_PATIENCE: Millis = 30_000;
