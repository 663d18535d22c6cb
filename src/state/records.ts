// The rows of a partition's tables. Fields under "derived" are not stored: load.ts works them out again.
import type Denque from "denque";
import type { ErrorRecord } from "../protocol/errors.js";
import type { OrderFrame, Unobserved } from "../protocol/frames.js";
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
import type { Blob, JobProfile, NodeProfile, TaskSpec } from "../protocol/messages.js";
import type { Amounts, Labels } from "../protocol/resources.js";
import type { Trace } from "../protocol/trace.js";
import type { Usage } from "../protocol/usage.js";
import type { Placed } from "../protocol/views.js";
import type { Actor } from "./actors.js";
import type { AttemptList } from "./attempt-lists.js";
import type { Charge } from "./charges.js";
import type { Schedule, Ticket } from "./durable.js";
import type { Bundle, Group } from "./groups.js";
import type { WatchList } from "./implied.js";
import type { Lane } from "./lanes.js";
import { NONE } from "./lists.js";
import type { Books, Quota } from "./quotas.js";
import type { Needs } from "./shapes.js";
import type { Run, Sweep } from "./sweeps.js";
import type { NameTally, Sketch } from "./tallies.js";
import type { Tenant } from "./tenants.js";
import type { Tether } from "./tethers.js";

export interface Sender {
  readonly id: SenderId;
  readonly address: Address;
  readonly heartbeat: Millis;
  /** The number of its last handled batch. */
  handled: number;
  /** The number of the last frame made for it. */
  sent: number;
  // derived
  heardAt: Millis;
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
  phase: "running" | "finishing" | "ending";
  readonly code: Set<string>;
  readonly unobserved: Unobserved;
  /** The shapes of which its driver has been told that they fit no node. */
  readonly warned: Set<string>;
  /** Why it is ending, if not because its work is done. */
  fate: string | null;
  /** Its place in the order of arrival. */
  serial: number;
  /** False while a `maxapplications` keeps it waiting. */
  isAdmitted: boolean;
  // derived
  tenant: Tenant | null;
  /** What it has itself; all the books that it is charged to, those first; and those of them that have a max. */
  readonly own: Quota;
  quotas: readonly Quota[];
  limits: readonly Quota[];
  /** The group that holds its placeholders. */
  gang: Group | null;
  readonly tasks: Set<Task>;
  readonly objects: Set<ObjectRecord>;
  readonly attempts: Set<Attempt>;
  readonly specs: Map<string, Spec>;
  readonly lanes: Map<Shape, Lane>;
  /** A moving average of run times by task name. */
  readonly durations: Map<string, Millis>;
  readonly tallies: Map<string, NameTally>;
  /** Null once the job is large, and after a load. */
  sketch: Map<string, Sketch> | null;
  /** What will call tasks later, and so keeps their code. */
  readonly plans: Set<Schedule | Sweep>;
  readonly tethers: Set<Tether>;
  /** Its tickets, schedules, sweeps, runs and detached groups. */
  claims: number;
  unfinished: number;
  /** The bytes of its unfinished tasks' arguments, and an estimate of all that it has in Redis. */
  argumentBytes: number;
  storedBytes: number;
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
  state: "joining" | "alive" | "draining";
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
  /** Orders that it has not confirmed, oldest first. */
  readonly outbox: Denque<OutboxEntry>;
  /** Since when it has confirmed nothing, and when its orders last went out. */
  stalledSince: Millis;
  relayedAt: Millis;
}

/** What operators have said about the nodes of one name. It outlasts their lives. */
export interface NodeSettings {
  readonly id: string;
  /** Null leaves it to the node. */
  isDrained: boolean | null;
  /** The amounts that replace its own. */
  capacity: Amounts;
  foreign: readonly (readonly [id: string, amounts: Amounts])[];
}

export interface OutboxEntry {
  readonly id: string;
  readonly node: NodeId;
  readonly frame: OrderFrame;
}

export interface Code {
  /** Its content hash. */
  readonly id: string;
  readonly blob: Blob;
  // derived
  jobs: number;
}

export interface Spec {
  readonly id: SpecId;
  readonly job: Job;
  readonly task: TaskSpec;
  // derived
  readonly key: string;
  readonly tally: NameTally;
  readonly needs: Needs;
  readonly shapeKey: string;
  /** The actor that its tasks call, and the group that they run in. */
  readonly actor: Actor | undefined;
  readonly group: Group | undefined;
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
  lanes: number;
}

export interface Ready {
  readonly kind: "ready";
  readonly task: Task;
  readonly lane: Lane;
  readonly since: Millis;
  /** Higher goes first, among equal priorities. */
  readonly rank: number;
  /** Set while it waits for a busy node that has its inputs. */
  linger: Millis | null;
}

export type TaskState =
  | { readonly kind: "waiting"; missing: number }
  | { readonly kind: "delayed"; readonly until: Millis }
  /** It has its inputs, and waits in a gate for its targets. */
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
}

export const UNTRIED: Tries = { made: 0, charged: 0, forgiven: false, alone: false };

export interface Task {
  readonly kind: "task";
  readonly id: TaskId;
  readonly spec: Spec;
  /** Its place in the order of submission. */
  readonly serial: number;
  parent: Task | null;
  readonly depth: number;
  args: Uint8Array | null;
  inputs: readonly ObjectRecord[];
  refs: readonly ObjectRecord[];
  state: TaskState;
  tries: Tries;
  /** Its children with a serial below this are being cancelled. */
  cancelling: { below: number; force: boolean } | null;
  /** It or a descendant has made a keyed call, which its next attempt will ask for again. */
  usesKeys: boolean;
  /** For an actor's call, the driver or attempt that made it. */
  caller: string | null;
  trace: Trace | null;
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
  allocation: Allocation | null;
  /** An actor's life is `serving` once its constructor has ended. */
  phase: "sent" | "started" | "blocked" | "resuming" | "serving";
  /** For an actor's call: the member that it went to, and in which life. */
  host: { readonly member: TaskId; readonly life: AttemptId } | null;
  progress: number | null;
  /** It was sent ahead of its inputs, and counts only if they are what its node made them. */
  isEarly: boolean;
  /** What it has of its targets. */
  charge: Charge | null;
  // derived
  /** The row that it shares, until it changes. */
  list: AttemptList | null;
  /** How long it should take; Infinity if nothing may queue behind it. */
  readonly expected: Millis;
  /** When and why it went to its node; null after a load. */
  sentAt: Millis | null;
  placed: Placed | null;
  /** The serial of its allocation, or of its actor's. */
  slot: number;
}

/** A share of a node or of a bundle. Its attempts use it one after the other, unless its shape lets them share it. */
export interface Allocation {
  readonly id: AllocationId;
  readonly node: Node;
  readonly bundle: Bundle | null;
  readonly lane: Lane;
  /** Its CPU is given back while all that run on it wait in `get`. */
  lent: boolean;
  /** Its place in the order of allocation. */
  readonly serial: number;
  /** Its attempts have been told to stop. */
  isPreempted: boolean;
  // derived
  attempts: number;
  /** How many of them wait, or want their CPU back. */
  waiting: number;
  /** The expected time of its attempts; Infinity if it takes no more. */
  load: Millis;
  /** The attempt that joined it last, while that is there and they run one after the other. Null after a load. */
  tail: Attempt | null;
}

/** An error, stored once for all the objects that failed with it. */
export interface Failure {
  readonly id: FailureId;
  readonly job: JobId;
  readonly error: ErrorRecord;
  observed: boolean;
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
      copies: readonly Node[];
      home?: NodeId | null;
    }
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
  state: ObjectState;
  /** Which attempt of its creator settled it. */
  attempt: number;
  holders: readonly Holder[];
  watches: readonly Watch[];
  /** Its key holds it until its job ends. */
  keyed: boolean;
  /** In a standing job, the root task with which its key ends. */
  keyOwner: TaskId | null;
  /** Should it fail, another failure already speaks for it. */
  excused: boolean;
  // derived
  /** While it has no row: true, or the list that has its one watch. */
  implied: boolean | WatchList;
  /** How many unfinished tasks and other objects name it. */
  pins: number;
  /** Null for what no task has as an output, and after a load for what is finished. */
  maker: NameTally | null;
  waiters: Set<Waiter> | null;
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
  wantsValue: boolean;
}

/** A task, a list, a watch, a ticket or a sweep's run, each waiting for an object to settle. */
export type Waiter = Task | ObjectRecord | Watch | Ticket | Run;

/** A blob that nothing names, until a replica has deleted it. */
export interface Trash {
  readonly id: string;
}

export interface Totals {
  readonly id: "totals";
  finished: number;
  failed: number;
  transfers: number;
  transferBytes: number;
  peerTransfers: number;
  peerBytes: number;
}

export const NO_TOTALS: Readonly<Totals> = {
  id: "totals",
  finished: 0,
  failed: 0,
  transfers: 0,
  transferBytes: 0,
  peerTransfers: 0,
  peerBytes: 0,
};
