// What the core says to senders.
import type { ErrorRecord } from "./errors.js";
import type { Address, AllocationId, AttemptId, JobId, Millis, ObjectId, SenderId, TaskId } from "./ids.js";
import type { Limits } from "./limits.js";
import type { Blob, Range } from "./messages.js";
import type { TaskSpec } from "./options.js";
import type { Answered } from "./questions.js";
import type { Response } from "./requests.js";
import type { Status } from "./status.js";
import type { Trace } from "./trace.js";
import type { ExecutorLog } from "./usage.js";
import type { NameProgress } from "./views.js";
import type { WorkflowState, WorkflowReply } from "./workflows.js";

/** An object's content, as its reader gets it. */
export type Content =
  | { kind: "inline"; bytes: Uint8Array; refs: ObjectId[] }
  /**
   * `peers` may have copies. One that `isLocal` is not in the blob store until it has been asked for. With a `range`,
   * the rest describes the pack that has the value.
   */
  | { kind: "blob"; id: ObjectId; blob: Blob; refs: ObjectId[]; peers?: string[]; isLocal?: true; range?: Range }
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
  /** With `awaitsReplicas`, its caller hears of it only once Redis's replicas have the change. */
  | { type: "response"; request: number; response: Response; error: ErrorRecord | null; awaitsReplicas?: true }
  /** A stream may make the items before this position. */
  | { type: "allowed"; upTo: number }
  | WorkflowReply;

export interface Unobserved {
  count: number;
  /** The first few. */
  errors: ErrorRecord[];
}

export type Reply =
  | ClientReply
  | { type: "log"; task: string; node: string; stream: "stdout" | "stderr"; text: string }
  | { type: "notice"; text: string }
  /** Answers a `findCode`. */
  | { type: "code"; blob: Blob | null }
  | { type: "collect" }
  | { type: "progress"; progress: NameProgress[] }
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
   * Set if it is sent ahead of its inputs. For each that is yet to be made, it names an earlier attempt on the same node.
   * Unless the node can pass those results on, it is handed back.
   */
  after?: ([maker: AttemptId, output: number] | null)[];
  /** It must not share its executor. */
  alone: boolean;
  /** In a standing job or a retry, what goes into the ids of its keyed calls. */
  keyScope?: string;
  /** For a stream: the first position that is not stored yet, the one at which it pauses, and the stored items' hash. */
  positions?: { from: number; upTo: number; hash?: string };
  run?: WorkflowState;
  /** For a cached program: the hash of its spec's `files` that it was looked up with. */
  files?: string;
  /** For an actor's life: the state to restore. */
  snapshot?: Content;
  /** The targets that it is charged to. If one has a rate, it `isPaced` and reports its start. */
  charged?: {
    targets: string[];
    isPaced: boolean;
    /** One has a limit, or its call is `serial`, so it may run only while its node has a lease. */
    isLimited?: boolean;
  };
  trace?: Trace;
  meta?: string;
  /** The other calls of its batch. */
  batch?: BatchedCall[];
}

export type BatchedCall = Pick<Assignment, "task" | "args" | "inputs" | "refs">;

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
  /** Answers each `blocked` once, even if the attempt has ended since. It goes on in its turn on that allocation. */
  | { type: "resumed"; allocation: AllocationId; attempt: AttemptId }
  | { type: "stop"; attempt: AttemptId; force: boolean; isPreempted?: boolean }
  /** The node is to drain and exit. */
  | { type: "decommission" }
  | { type: "drop"; keys: string[] }
  /** A task that will likely come next reads these. */
  | { type: "prefetch"; contents: BlobContent[] }
  /** Puts a blob that is on this node alone in the store. */
  | { type: "store"; id: ObjectId; key: string }
  /** Answers a `secure`. A blob that `isRemade` is lost, and its object gets another. */
  | { type: "secured"; key: string; error: ErrorRecord | null; isRemade?: boolean }
  /** While it is drained, it keeps no blob to itself. */
  | { type: "drained"; isDrained: boolean }
  | { type: "restart" }
  | { type: "logs"; address: Address; pid: number | null; bytes: number }
  | { type: "codeFreed"; hash: string; key: string }
  /** With `keepsCode`, a later job may have the very same. */
  | { type: "jobEnded"; job: JobId; keepsCode: boolean };

export interface Welcome {
  type: "welcome";
  sender: SenderId;
  heartbeat: Millis;
  /** After this long a silence, it is given up. */
  timeout: Millis;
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
  /** Of the tables that made it, and of those that made the frame before. After a rollback, numbers come again. */
  epoch: string;
  follows: string;
  orders: Order[];
}

/** Each travels on the reply stream of its address. */
export type Frame =
  | Welcome
  | ReplyFrame
  | OrderFrame
  | { type: "gone"; error: ErrorRecord }
  /** Answers a node's `renew`. */
  | { type: "renewed"; at: Millis }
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

/** False if the store was rolled back since the `last` frame, so that a node has applied orders that the core has lost. */
export function isNextOrder(frame: OrderFrame, last: Pick<OrderFrame, "seq" | "epoch"> | undefined): boolean {
  return frame.seq === (last?.seq ?? 0) + 1 && frame.follows === (last?.epoch ?? "");
}
