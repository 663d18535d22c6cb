// The rows of the kernel's tables. Stored fields are read-only, and change through their table's `edit`.
// Those under "derived" are not stored: load.ts works them out again.
import type Denque from "denque";
import type { StepOutput } from "../handlers/step-output.js";
import type { Reaches } from "../protocol/cache.js";
import type { CallTerms } from "../protocol/call-terms.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { Unobserved } from "../protocol/frames.js";
import type {
  Address,
  AllocationId,
  AttemptId,
  FailureId,
  JobId,
  Millis,
  NodeId,
  ObjectId,
  SenderId,
  SpecId,
  TaskId,
} from "../protocol/ids.js";
import type { Blob, JobProfile, NodeProfile, Range } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Amounts, Labels } from "../protocol/resources.js";
import type { Trace } from "../protocol/trace.js";
import type { Usage } from "../protocol/usage.js";
import type { Placed } from "../protocol/views.js";
import type { AttemptList } from "./attempt-lists.js";
import type { AttemptNumber, ObjectKey, Rerun } from "./keys.js";
import { NONE } from "./lists.js";
import type { WatchList } from "./object-table.js";
import type { Books, Quota } from "./quotas.js";
import type { Reserver } from "./reservations.js";
import type { Needs } from "./shapes.js";
import type { Tables } from "./tables.js";
import type { TaskSet } from "./task-sets.js";

export interface Sender {
  readonly id: SenderId;
  readonly address: Address;
  readonly heartbeat: Millis;
  /** How long it may be silent. A node relies on what it was told, so no later setting changes it. */
  readonly timeout: Millis;
  /** The number of its last handled batch. */
  readonly handled: number;
  /** The number of the last frame made for it. */
  readonly sent: number;
  /** For a node, the epoch of the tables that made that frame. */
  readonly sentEpoch: string;
  // derived
  /** Its row was written in format 1, so it speaks that release's protocol. */
  isOutdated: boolean;
  heardAt: Millis;
  /** The last frame that it has confirmed, and since when it has left a later one unconfirmed. */
  confirmed: number;
  stalledSince: Millis;
  /** The weights of the frames that it has not confirmed, oldest first, and their sum. */
  readonly unread: Denque<{ seq: number; weight: number }>;
  unreadWeight: number;
  /** Watches whose answers wait until it has read more. */
  readonly heldBack: Denque<Watch>;
}

/** Why a sender is gone, in case it speaks again. */
export interface Departure {
  readonly id: SenderId;
  readonly at: Millis;
  readonly error: ErrorRecord;
}

/** What a job's driver or an attempt holds and watches. The stored form is on the objects' rows. */
interface Holdings {
  held: Set<ObjectRecord> | null;
  watches: Set<Watch> | null;
}

export interface Job extends Holdings {
  readonly kind: "job";
  readonly id: JobId;
  readonly profile: JobProfile;
  /** A job that no driver owns is a standing one. */
  readonly owner: "driver" | "deployment" | "queue";
  /** `finishing` waits for its tasks; `ending` cancels them. */
  readonly phase: "running" | "finishing" | "ending";
  readonly code: ReadonlySet<string>;
  readonly unobserved: Unobserved;
  /** Its failed attempts whose holds are still being dropped, so that a new leader excuses the rest. */
  readonly failedHolders: ReadonlySet<AttemptId>;
  /** The shapes of which its driver has been told that they fit no node. */
  readonly warned: ReadonlySet<string>;
  /** Why it is ending, if not because its work is done. */
  readonly fate: string | null;
  /** Its place in the order of arrival. */
  readonly serial: number;
  /** False while a `maxapplications` keeps it waiting. */
  readonly isAdmitted: boolean;
  /** When it was admitted, in the order of tasks' serials. */
  readonly admissionSerial: number;
  readonly started: Millis | null;
  /** Its values are shown to no operator, since they may come from a secret. */
  readonly isPrivate: boolean;
  // derived
  /** What it has itself; all the books that it is charged to, those first; and those of them that have a max. */
  readonly own: Quota;
  quotas: readonly Quota[];
  limits: readonly Quota[];
  /** None of its tasks starts while this is pending. */
  barrier: ObjectRecord | null;
  readonly tasks: Set<Task>;
  /** Those that have their inputs, while it waits for admission. */
  readonly heldTasks: Task[];
  readonly objects: Set<ObjectRecord>;
  readonly attempts: Set<Attempt>;
  readonly specs: Map<string, Spec>;
  readonly taskSets: Map<Shape, TaskSet>;
  /** A moving average of run times by task name. */
  readonly durations: Map<string, Millis>;
  /** What will call tasks later, and so keeps their code. */
  readonly plans: Set<Plan>;
  /** The code that it keeps though no task uses it. */
  keptCode: readonly string[];
  readonly handles: Set<HandleOwner>;
  /** How many rows of features keep it, if it is a standing job. */
  claims: number;
  unfinished: number;
  /** The bytes of its unfinished tasks' arguments, and an estimate of all that it has in Redis. */
  argumentBytes: number;
  storedBytes: number;
}

export interface Plan {
  readonly spec: TaskSpec;
}

/** A row, such as an actor's, that has an object as its handle and ends when nothing else reaches that. */
export interface HandleOwner {
  readonly kind: string;
  /** That of its handle. */
  readonly id: ObjectId;
  readonly handle: ObjectRecord;
  /** It stays without a holder. */
  readonly detached: boolean;
  // derived
  /** The unfinished tasks that use it. */
  readonly tasks: Set<Task>;
}

export interface BundleOwner extends HandleOwner, Reserver {
  readonly bundles: readonly Bundle[];
  /** It keeps its bundles until all that ran in them has stopped. */
  readonly isRemoved: boolean;
}

/** A share of a node that is set aside. It is charged to its node, and what runs in it is charged to the bundle. */
export interface Bundle extends Account {
  readonly group: BundleOwner;
  readonly index: number;
  readonly demand: Amounts;
  readonly node: Node | null;
  // derived
  allocations: number;
}

/** What allocations take their room from: a node, or a bundle on one. */
export interface Account extends Books {
  capacity: ReadonlyMap<string, number>;
  /** Attempts that want their CPU back, in order of asking. */
  readonly resuming: Set<Attempt>;
}

export interface Node extends Account {
  readonly id: NodeId;
  readonly profile: NodeProfile;
  readonly joined: number;
  readonly state: "joining" | "alive" | "draining";
  // derived
  /** Its profile, as operators have changed it. */
  offers: Amounts;
  isDrained: boolean;
  foreign: NodeSettings["foreign"];
  usage: Usage | null;
  /** Null while it has work, and until that has been looked at. */
  idleSince: Millis | null;
  readonly bundles: Set<Bundle>;
  readonly attempts: Set<Attempt>;
  readonly copies: Set<ObjectRecord>;
}

/** What operators have said about the nodes of one name. It outlasts their lives. */
export interface NodeSettings {
  readonly id: string;
  /** Null leaves it to the node. */
  readonly isDrained: boolean | null;
  /** The amounts that replace its own. */
  readonly capacity: Amounts;
  readonly foreign: readonly (readonly [id: string, amounts: Amounts])[];
}

/** A version's manifest, or one of the layers that manifests name. */
export interface Code {
  /** Its content hash. */
  readonly id: string;
  readonly blob: Blob;
  readonly layers: readonly string[];
  /** When a job last let go of it. */
  readonly releasedAt: Millis;
  /** Null if none of its modules mentions the cache. */
  readonly reaches: Reaches | null;
  // derived
  jobs: number;
}

export interface Spec {
  readonly id: SpecId;
  readonly job: Job;
  readonly task: TaskSpec;
  // derived
  readonly key: string;
  readonly needs: Needs;
  readonly shapeKey: string;
  /** The actor that its tasks call, and the group that they run in. */
  readonly callee: HandleOwner | undefined;
  readonly group: BundleOwner | undefined;
  tasks: number;
}

/** What a task needs of a node. All tasks with the same needs share one. */
export interface Shape {
  readonly key: string;
  readonly demand: Amounts;
  readonly labels: Labels;
  /** How many attempts run at once on one of its allocations. */
  readonly concurrency: number;
  /** Whether its allocations are actors', which do not end by themselves. */
  readonly isLasting: boolean;
  /** For work in a placement group, the bundles that it may use. */
  readonly bundles: ReadonlySet<Bundle> | null;
  /** The nodes that could run it if they were empty, and those that have room for it now. */
  readonly capable: Set<Node>;
  readonly roomy: Set<Node>;
  /** The nodes that have turned out to lack its function in another language. */
  lacking: { readonly nodes: WeakSet<Node>; readonly since: Millis } | null;
  taskSets: number;
}

export interface Ready {
  readonly kind: "ready";
  readonly task: Task;
  readonly taskSet: TaskSet;
  readonly since: Millis;
  /** Higher goes first, among equal priorities. */
  readonly rank: number;
  /** Set while it waits for a busy node that has its inputs. */
  linger: Millis | null;
}

export type TaskState =
  /** One that `isHeld` has its inputs, and waits for a feature to make it ready. */
  | { readonly kind: "waiting"; missing: number; isHeld?: boolean }
  | { readonly kind: "delayed"; readonly until: Millis }
  /** It has its inputs, and a feature holds it back, as for a full target. */
  | { readonly kind: "parked" }
  | Ready
  /** An actor's call that has its inputs. */
  | { readonly kind: "queued" }
  | { readonly kind: "assigned"; readonly attempt: Attempt }
  /** The row stays while a descendant is unfinished, or until its last attempt has stopped. */
  | { readonly kind: "finished"; stopping: Attempt | null };

/** What a task remembers of attempts that gave no result. */
export interface Tries {
  readonly made: number;
  readonly charged: number;
  /** It was lost once without being charged, or died beside another task. It then neither queues nor shares. */
  readonly forgiven: boolean;
  readonly alone: boolean;
  /** How often it was lost while it only waited, and not charged. */
  readonly outages?: number;
}

export const UNTRIED: Tries = { made: 0, charged: 0, forgiven: false, alone: false };

export interface Task {
  readonly kind: "task";
  readonly id: TaskId;
  readonly spec: Spec;
  /** Its place in the order of submission. */
  readonly serial: number;
  readonly parent: Task | null;
  readonly depth: number;
  readonly args: Uint8Array | null;
  readonly inputs: readonly ObjectRecord[];
  readonly refs: readonly ObjectRecord[];
  readonly state: TaskState;
  readonly tries: Tries;
  /** Its children with a serial below this are being cancelled. */
  readonly cancelling: { below: number; force: boolean } | null;
  /** It or a descendant has made a keyed call, which its next attempt will ask for again. */
  readonly usesKeys: boolean;
  /** For an actor's call, the driver or attempt that made it. */
  readonly caller: string | null;
  readonly trace: Trace | null;
  /** The innermost retry among the attempts of its ancestors that led to it. */
  readonly inRetry: AttemptNumber | null;
  readonly rerun: Rerun | null;
  /** A kept name or submitted work refers to its result, so it is not cancelled with its parent or its driver. */
  readonly outlives: boolean;
  readonly terms: CallTerms | null;
  // derived
  outputs: readonly ObjectRecord[];
  children: Set<Task> | null;
  /** Its topmost ancestor, once that has been looked for. */
  root: Task | null;
}

export interface Attempt extends Holdings {
  readonly kind: "attempt";
  readonly id: AttemptId;
  readonly task: Task;
  readonly node: Node;
  /** The number of the frame that carried it to its node. */
  readonly frame: number;
  /** Null for an actor's call, and once its function has returned. */
  readonly allocation: Allocation | null;
  /** An actor's life is `serving` once its constructor has ended. */
  readonly phase: "sent" | "started" | "blocked" | "resuming" | "serving";
  /** For an actor's call: the member that it went to, and in which life. */
  readonly host: { readonly member: TaskId; readonly life: AttemptId } | null;
  readonly progress: number | null;
  /** It was sent ahead of its inputs, and counts only if they are what its node made them. */
  readonly isEarly: boolean;
  /** What it has of its targets. */
  readonly charge: Charge | null;
  // derived
  /** For `AttemptTable` alone: the row that it shares, until it changes. */
  list: AttemptList | null;
  /** How long it should take; Infinity if nothing may queue behind it. */
  expected: Millis;
  /** When and why it went to its node; null after a load. */
  sent: { readonly at: Millis; readonly why: Placed } | null;
  /** The serial of its allocation, or of its actor's. */
  slot: number;
}

/** What an attempt's row says of its targets, so that no change of them can upset their books. */
export interface Charge {
  /** For each target that the task named: the path that it got, and whether that was listed then. */
  readonly taken: readonly (readonly [name: string, path: string, wasListed: boolean])[];
  /** For those paths and their ancestors. */
  readonly amounts: readonly (readonly [path: string, amounts: Amounts])[];
  /** It counts against rates, and has not reported its start. */
  readonly isStarting: boolean;
  readonly killOrphansAfter: Millis | null;
  readonly orphaned: { readonly at: Millis; readonly cause: string } | null;
}

/** A share of a node or of a bundle. Its attempts use it one after the other, unless its shape lets them share it. */
export interface Allocation {
  readonly id: AllocationId;
  readonly node: Node;
  readonly bundle: Bundle | null;
  readonly taskSet: TaskSet;
  /** Its CPU is given back while all that run on it wait in `get`. */
  readonly lent: boolean;
  /** Its place in the order of allocation. */
  readonly serial: number;
  /** Its attempts have been told to stop. */
  readonly isPreempted: boolean;
  // derived
  attempts: number;
  /** How many of them wait, or want their CPU back. */
  waiting: number;
  /** The expected time of its attempts; Infinity if it takes no more. */
  load: Millis;
  /** Those of its attempts whose results other tasks wait for, until those have been looked at. */
  readonly makers: Set<Attempt>;
}

/** An error, stored once for all the objects that failed with it. */
export interface Failure {
  readonly id: FailureId;
  readonly job: JobId;
  readonly error: ErrorRecord;
  readonly observed: boolean;
  // derived
  objects: number;
}

export type ObjectState =
  /** The output of an unfinished task. */
  | { readonly kind: "pending" }
  | { readonly kind: "uploading"; readonly contains: readonly ObjectRecord[] }
  | { readonly kind: "inline"; readonly bytes: Uint8Array; readonly contains: readonly ObjectRecord[] }
  /** With a `home` it is on that node and not in the blob store, and lost if there is no such node. */
  | {
      readonly kind: "blob";
      readonly blob: Blob;
      readonly contains: readonly ObjectRecord[];
      readonly copies: readonly Node[];
      readonly home?: NodeId | null;
    }
  | { readonly kind: "packed"; readonly pack: ObjectRecord; readonly range: Range }
  /** Made by `all`. It is settled once no member is missing. */
  | { readonly kind: "list"; readonly members: readonly ObjectRecord[]; missing: number }
  /** `shortcut` is the furthest known object along the chain, which `target` keeps alive. */
  | { readonly kind: "alias"; readonly target: ObjectRecord; shortcut: ObjectRecord }
  | { readonly kind: "failed"; readonly failure: Failure };

export const PENDING: ObjectState = { kind: "pending" };
/** For what has to be settled, and has no value. */
export const EMPTY: ObjectState = { kind: "list", members: NONE, missing: 0 };

export interface ObjectRecord {
  readonly kind: "object";
  readonly id: ObjectId;
  readonly job: JobId;
  /** The task that made it; null for a driver. */
  readonly creator: TaskId | null;
  readonly state: ObjectState;
  /** Which attempt of its creator settled it. */
  readonly attempt: number;
  readonly holders: readonly Holder[];
  readonly watches: readonly Watch[];
  /** Set while a key holds it: until that expires, its job ends, or the key's owner does. */
  readonly keyed: Keyed | null;
  /** Should it fail, another failure already speaks for it. */
  readonly excused: boolean;
  /** The hash of its own bytes, once a cached call has needed that. */
  readonly digest: string | null;
  // derived
  /** For `ObjectTable` alone. While it has no row: true, or the list that has its one watch. */
  implied: boolean | WatchList;
  /** The last alias that came to stand for it. */
  referrer: ObjectRecord | null;
  /** How many unfinished tasks and other objects name it. */
  pins: number;
  /** The name of the task that has it as an output. Null after a load for what is finished. */
  madeBy: string | null;
  waiters: Set<Waiter> | null;
}

interface Keyed {
  /** In a standing job, the root task with which the key ends. */
  readonly owner: TaskId | null;
  /** Set on the first output of the call that the key stands for. */
  readonly key: ObjectKey | null;
}

export interface Alias {
  readonly id: ObjectId;
  readonly target: ObjectId;
}

export type Holder = Job | Attempt;

/** A `get` or a `wait` that is not answered yet. It holds its object. */
export interface Watch {
  readonly kind: "watch";
  readonly holder: Holder;
  readonly object: ObjectRecord;
  readonly wantsValue: boolean;
}

/** A feature's row that waits for an object. */
export interface Subscriber {
  readonly kind: "subscriber";
  onSettled(tables: Tables, row: this, out: StepOutput): void;
}

/** A task, a list, a watch or a feature's row, each waiting for an object to settle. */
export type Waiter = Task | ObjectRecord | Watch | Subscriber;

/** A blob that nothing names, until a replica has deleted it. */
export interface Trash {
  readonly id: string;
}

export interface Totals {
  readonly id: "totals";
  readonly finished: number;
  readonly failed: number;
  readonly cancelled: number;
  readonly transfers: number;
  readonly transferBytes: number;
  readonly peerTransfers: number;
  readonly peerBytes: number;
}

export const NO_TOTALS: Totals = {
  id: "totals",
  finished: 0,
  failed: 0,
  cancelled: 0,
  transfers: 0,
  transferBytes: 0,
  peerTransfers: 0,
  peerBytes: 0,
};
