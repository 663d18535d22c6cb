// What senders say to the core. wire/schemas.ts checks these shapes at the edge; frames.ts has the way back.
import type { CacheMessage, Reaches } from "./cache.js";
import type { CallTerms, Delay } from "./call-terms.js";
import type { Produced } from "./submissions.js";
import type { ErrorRecord } from "./errors.js";
import type { FileInfo } from "./values/files.js";
import type { Address, AttemptId, JobId, Millis, ObjectId, SenderId, TaskId } from "./ids.js";
import type { CallKey } from "./keys.js";
import type { TaskSpec } from "./options.js";
import type { Asked } from "./questions.js";
import type { Request } from "./requests.js";
import type { Amounts, Labels } from "./resources.js";
import type { PartitionConfig } from "./tenants.js";
import type { Trace } from "./trace.js";
import type { ExecutorLog, Usage } from "./usage.js";
import type { WorkflowMessage } from "./workflows.js";

export const PROTOCOL_VERSION = 2;

/** How often an executor looks for attempts that only wait. */
export const WAITS_INTERVAL: Millis = 1000;

export interface Blob {
  key: string;
  size: number;
  crc32: number;
  /** Set if its bytes are a file's, and not a serialized value. */
  file?: FileInfo | undefined;
  /** Stands for the user's file that it is a copy of, for as long as that is not changed. */
  source?: string | undefined;
}

export type Value =
  | { kind: "inline"; bytes: Uint8Array; refs: ObjectId[] }
  /** One that `isLocal` is on its node alone. */
  | { kind: "blob"; blob: Blob; refs: ObjectId[]; isLocal?: boolean | undefined };

/** Where a value is in a pack, which is a blob that has several results of one attempt. */
export type Range = [start: number, size: number];

/** One result of a task. */
export type Output = Value | { kind: "alias"; target: ObjectId } | { kind: "packed"; pack: ObjectId; range: Range };

export interface ActorTerms {
  name: string | null;
  detached: boolean;
  /** A live actor of that name is taken instead. */
  reuse: boolean;
  /** Set for a pool. */
  size: number | null;
}

export interface Call {
  id: TaskId;
  /** The serialized arguments; null if they are large, and so are the last of `inputs`. */
  args: Uint8Array | null;
  /** Refs that the task receives as values. */
  inputs: ObjectId[];
  /** Refs nested in the arguments. */
  refs: ObjectId[];
  delay?: Delay | undefined;
  key?: CallKey | undefined;
  trace?: Trace | undefined;
  terms?: CallTerms | undefined;
}

/** What has become of a call that ran in another's batch. */
export type BatchResult = { task: TaskId } & ({ value: ObjectId } | { failure: AttemptFailure });

/** From user code. `by` is the attempt that speaks; a driver's messages have none. */
export type ClientMessage = { by?: AttemptId | undefined } & (
  | { type: "submit"; spec: TaskSpec; calls: Call[] }
  /** The call is that of the constructor. */
  | { type: "actor"; id: ObjectId; spec: TaskSpec; call: Call; terms: ActorTerms }
  /** `hash` is that of all items up to this one. */
  | { type: "yield"; position: number; item: Extract<Output, { kind: "inline" | "alias" }>; hash?: string | undefined }
  | { type: "emit"; bytes: Uint8Array }
  | { type: "batched"; results: BatchResult[] }
  | { type: "put"; id: ObjectId; value: Value }
  | { type: "all"; id: ObjectId; members: ObjectId[] }
  | { type: "hold"; ids: ObjectId[] }
  | { type: "release"; ids: ObjectId[] }
  | { type: "watch"; ids: ObjectId[]; values: boolean }
  | { type: "unwatch"; ids: ObjectId[] }
  | { type: "cancel"; ids: ObjectId[]; force: boolean }
  /** With no ids, the answer only shows that all before it has been handled. */
  | { type: "inspect"; request: number; ids: ObjectId[] }
  | { type: "request"; request: number; body: Request }
  | WorkflowMessage
  | CacheMessage
);

export type DriverMessage =
  /** A layer, or a manifest with the layers that it names. */
  | { type: "code"; hash: string; blob: Blob; layers?: string[] | undefined; reaches?: Reaches | undefined }
  /** Asks whether the partition has it, and holds it for the job if so. */
  | { type: "findCode"; hash: string }
  /** A large `put`, announced before its upload so that nothing queues behind it. */
  | { type: "upload"; id: ObjectId; refs: ObjectId[] }
  | { type: "uploaded"; id: ObjectId; blob: Blob }
  | { type: "uploadFailed"; id: ObjectId; error: ErrorRecord }
  | { type: "finish"; cancel: boolean; cause?: string | undefined };

/**
 * Why an attempt gave no result. `error`: retried if `retryOn` says so. `crash`: retried. `fatal`: never retried.
 * `bumped`: it died beside another task, so it runs again alone. `stopped`: its node ended it. The last two are free.
 * `absent`: its node lacks its function, which is fatal once no other node is left.
 */
export type FailureKind = "error" | "crash" | "fatal" | "bumped" | "stopped" | "absent";

export interface AttemptFailure {
  kind: FailureKind;
  error: ErrorRecord;
  /** The names and codes along the cause chain. */
  names: string[];
  /** Set if it has thrown `RetryAfter`. */
  retryAfter?: Millis | undefined;
}

export type NodeMessage =
  | { type: "join" }
  | { type: "heartbeat"; applied: number; started: AttemptId[]; unstarted: AttemptId[] }
  /** Asks whether it is still a member. `at` is on its own clock, and comes back in the answer. */
  | { type: "renew"; at: Millis }
  | { type: "drain" }
  | { type: "leave"; isForGood?: boolean | undefined }
  /** The function has returned and its outputs are being uploaded, which needs no allocation. */
  | { type: "computed"; attempt: AttemptId }
  /** It has `waited` without its CPU for a part of its time. An actor's call may bring the `snapshot` that it left. */
  | {
      type: "finished";
      attempt: AttemptId;
      millis: Millis;
      waited?: Millis | undefined;
      outputs: Output[];
      snapshot?: ObjectId | undefined;
    }
  | { type: "failed"; attempt: AttemptId; failure: AttemptFailure; snapshot?: ObjectId | undefined }
  /** The function of an attempt that counts against a rate has been called. */
  | { type: "started"; attempt: AttemptId }
  /** An actor's life is ready for calls. */
  | { type: "born"; attempt: AttemptId }
  /** Said of an actor's life, again and again, while some of its calls do nothing but wait for these objects. */
  | { type: "waits"; attempt: AttemptId; calls: { id: AttemptId; awaited: ObjectId[] }[]; isFull: boolean }
  /** Said again and again of tasks that wait in `get`, and have nothing else going. */
  | { type: "quiet"; attempts: AttemptId[] }
  /** What an attempt left running has thrown, or tried to exit. */
  | { type: "late"; job: JobId; text: string }
  | { type: "returned"; attempts: AttemptId[] }
  /** One that is `idle` waits for something other than an object. One that `isLate` did not get its turn to go on. */
  | { type: "blocked"; attempt: AttemptId; idle?: boolean | undefined; isLate?: boolean | undefined }
  | { type: "resume"; attempt: AttemptId }
  | { type: "progress"; attempt: AttemptId; fraction: number }
  /** A value that it is about to pass on has a secret of its node in it. */
  | { type: "secret"; attempt: AttemptId }
  | { type: "log"; attempt: AttemptId; stream: "stdout" | "stderr"; text: string }
  | { type: "fetched"; id: ObjectId; key: string; size: number; isFromPeer?: boolean | undefined }
  /** Asks for a blob that is on another node alone to be put in the store. It is said again until it is answered. */
  | { type: "secure"; id: ObjectId; key: string }
  /** A blob that was on this node alone is in the store now, or else `isLost`. */
  | { type: "stored"; id: ObjectId; key: string; isLost: boolean }
  | { type: "usage"; usage: Usage }
  /** Answers an order of the same type. */
  | { type: "logs"; address: Address; logs: ExecutorLog[] }
  | { type: "evicted"; ids: ObjectId[] }
  /** It has started, or with a `cause` exited. */
  | { type: "executor"; pid: number; job: JobId; cause: string | null }
  /** An upload that no report will name. */
  | { type: "discard"; key: string };

/** Stands in for a message that was malformed, or whose handling threw. */
export interface InvalidMessage {
  type: "invalid";
  reason: string;
  /** The objects that it would have made, where those could be read. */
  ids: ObjectId[];
  by?: AttemptId | undefined;
  /** Set if its sender waits for a response. */
  request?: number | undefined;
}

export type Message = ClientMessage | DriverMessage | NodeMessage | InvalidMessage;
export type MessageOf<Type extends Message["type"]> = Extract<Message, { type: Type }>;

export interface JobProfile {
  role: "driver";
  name: string;
  /** Its tenant queue, to which its keys and names belong. */
  queue: string;
  tags: Labels;
  priority: number;
  /** The queue as its driver spelled it, for the placement rules; null if it named none. */
  asked?: string | null | undefined;
  user?: string | undefined;
  groups?: string[] | undefined;
  /** The user's groups on the driver's machine, if it runs as that user. */
  osGroups?: string[] | undefined;
  gang?: Gang | undefined;
  /** A command that only looks things up or takes them away. It is not placed, and runs nothing. */
  isControlOnly?: boolean | undefined;
  /** It takes nothing from the cache that another job has made. */
  refreshesCache?: boolean | undefined;
  /** Its driver is told of its progress. */
  showsProgress?: boolean | undefined;
}

export interface Gang {
  members: number;
  demand: Amounts;
  timeout: Millis;
  style: "hard" | "soft";
}

export interface NodeProfile {
  role: "node";
  name: string;
  capacity: Amounts;
  labels: Labels;
  /** It takes no work until an operator says so. */
  isDrained?: boolean | undefined;
  /** Where other nodes fetch its blobs, as `host:port`. */
  peer?: string | undefined;
}

export interface Hello {
  kind: "hello";
  protocol: number;
  address: Address;
  profile: JobProfile | NodeProfile;
}

interface FromSender {
  sender: SenderId;
  address: Address;
  /** The number of the last frame that the sender has applied. */
  confirmed: number;
}

export interface Batch extends FromSender {
  kind: "batch";
  seq: number;
  messages: Message[];
}

/** A driver's sign of life, sent outside the order of its batches. */
export interface Beat extends FromSender {
  kind: "beat";
  /** The last of its batches that it knows to be handled. */
  handled: number;
}

export interface StatusQuery {
  kind: "status";
  address: Address;
}

export type NodeCommand =
  | { op: "drain"; isDrained: boolean }
  | { op: "resize"; capacity: Amounts }
  /** With no amounts, it is removed. */
  | { op: "foreign"; id: string; amounts: Amounts }
  | { op: "decommission" }
  /** Ends its executors, unless it has work. */
  | { op: "restart" }
  /** The last `bytes` that one executor has written, or with no `pid` each. */
  | { op: "logs"; pid: number | null; bytes: number };

/** An operator's word about the nodes of one name. */
export interface NodeRequest {
  kind: "node";
  address: Address;
  name: string;
  command: NodeCommand;
}

/** One version of the cluster's tenant file. */
export interface Configuration {
  kind: "config";
  /** A later version has a higher one. */
  serial: number;
  checksum: string;
  partitions: PartitionConfig[];
}

/** One entry of a partition's inbox. */
export type Envelope = Hello | Batch | Beat | StatusQuery | Produced | NodeRequest | Configuration | Asked;
