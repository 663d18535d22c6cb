// What the core says to senders.
import type { ErrorRecord } from "./errors.js";
import type { Address, AllocationId, AttemptId, JobId, Millis, ObjectId, SenderId, TaskId } from "./ids.js";
import type { Limits } from "./limits.js";
import type { Blob, TaskSpec } from "./messages.js";
import type { Answered } from "./questions.js";
import type { Response } from "./requests.js";
import type { Status } from "./status.js";
import type { Trace } from "./trace.js";
import type { ExecutorLog } from "./usage.js";

/** An object's content, as its reader gets it. */
export type Content =
  | { kind: "inline"; bytes: Uint8Array; refs: ObjectId[] }
  /** `peers` may have copies. One that `isLocal` is not in the blob store until it has been asked for. */
  | { kind: "blob"; id: ObjectId; blob: Blob; refs: ObjectId[]; peers?: string[]; isLocal?: true }
  | { kind: "list"; members: Content[] }
  /** Left out to keep the frame small: the reader watches it by id. */
  | { kind: "deferred"; id: ObjectId };

/** The answer to a watch. `settled` answers one that wants no value. */
export type Delivery = Content | { kind: "failed"; error: ErrorRecord } | { kind: "settled" };

export interface Inspection {
  state: "waiting" | "ready" | "running" | "done" | "failed";
  attempt: number;
  progress: number | null;
  error: ErrorRecord | null;
}

/** For user code, whether it runs in a driver or in a task. */
export type ClientReply =
  | { type: "delivery"; id: ObjectId; delivery: Delivery }
  | { type: "inspected"; request: number; inspections: Inspection[] }
  | { type: "response"; request: number; response: Response; error: ErrorRecord | null }
  /** A stream may make the items before this position. */
  | { type: "allowed"; upTo: number };

export interface Unobserved {
  count: number;
  /** The first few. */
  errors: ErrorRecord[];
}

export type Reply =
  | ClientReply
  | { type: "log"; task: string; node: string; stream: "stdout" | "stderr"; text: string }
  | { type: "notice"; text: string }
  | { type: "collect" }
  | { type: "ended"; unobserved: Unobserved };

export interface Assignment {
  attempt: AttemptId;
  task: TaskId;
  /** Counts from 1. */
  number: number;
  args: Uint8Array | null;
  inputs: Content[];
  refs: ObjectId[];
  /**
   * Set if it is sent ahead of its inputs: those that are `deferred` are outputs of this attempt, which comes just before
   * it. Unless that gives small values, it is handed back.
   */
  after?: { attempt: AttemptId; outputs: number[] };
  /** It must not share its executor. */
  alone: boolean;
  /** In a standing job, the root task to which its keyed calls belong. */
  keyScope?: TaskId;
  /** For a stream: the first position that is not stored yet, and the one at which it pauses. */
  positions?: { from: number; upTo: number };
  /** For an actor's life: the state to restore. */
  snapshot?: Content;
  /** The targets that it is charged to. If one has a rate, it `isPaced` and reports its start. */
  charged?: { targets: string[]; isPaced: boolean };
  trace?: Trace;
}

export interface RunOrder {
  type: "run";
  allocation: AllocationId;
  job: JobId;
  spec: TaskSpec;
  code: Blob;
  /** Outputs above this size go to the blob store. */
  inlineLimit: number;
  assignments: Assignment[];
}

export interface CallOrder {
  type: "call";
  /** The attempt that is the actor's life. */
  life: AttemptId;
  spec: TaskSpec;
  inlineLimit: number;
  assignments: Assignment[];
}

export type Order =
  | RunOrder
  | CallOrder
  /** Executors should collect garbage, which may release handles. */
  | { type: "collect" }
  | { type: "reply"; attempt: AttemptId; reply: ClientReply }
  /** Answers each `blocked` once, even if the attempt has ended since. */
  | { type: "resumed"; allocation: AllocationId; attempt: AttemptId }
  | { type: "stop"; attempt: AttemptId; force: boolean; isPreempted?: boolean }
  /** The node is to drain and exit. */
  | { type: "decommission" }
  | { type: "drop"; keys: string[] }
  /** A task that will likely come next reads these. */
  | { type: "prefetch"; contents: BlobContent[] }
  /** Puts a blob that is on this node alone in the store. */
  | { type: "store"; id: ObjectId; key: string }
  /** Answers a `secure`. */
  | { type: "secured"; key: string; error: ErrorRecord | null }
  /** While it is drained, it keeps no blob to itself. */
  | { type: "drained"; isDrained: boolean }
  | { type: "restart" }
  | { type: "logs"; address: Address; pid: number | null; bytes: number }
  | { type: "codeFreed"; hash: string; key: string }
  | { type: "jobEnded"; job: JobId };

export interface Welcome {
  type: "welcome";
  sender: SenderId;
  heartbeat: Millis;
  limits: Limits;
  /** Where this sender's uploads go. */
  blobPrefix: string;
}

export interface ReplyFrame {
  type: "replies";
  seq: number;
  /** The last batch that is in the tables. */
  handled: number;
  /** Whether the job may send new work. */
  credit: boolean;
  /** What confirming it earns of the credit for replies. */
  weight: number;
  replies: Reply[];
}

export interface OrderFrame {
  type: "orders";
  seq: number;
  /** Of the tables that made it. After a rollback, other orders may have the same number. */
  epoch: string;
  orders: Order[];
}

/** Orders travel on a node's queue; every other frame on the reply stream of its address. */
export type Frame =
  | Welcome
  | ReplyFrame
  | OrderFrame
  | { type: "gone"; error: ErrorRecord }
  | { type: "status"; status: Status }
  /** Answers a `NodeRequest` with how many nodes have that name, and how many attempts they have. */
  | { type: "done"; nodes: number; attempts: number }
  | { type: "logs"; logs: ExecutorLog[] }
  | Answered;

export type BlobContent = Extract<Content, { kind: "blob" }>;

/** The blobs that `contents` name, those inside lists too. */
export function blobsIn(contents: readonly Content[]): BlobContent[] {
  return contents.flatMap((each) =>
    each.kind === "blob" ? [each] : each.kind === "list" ? blobsIn(each.members) : [],
  );
}
