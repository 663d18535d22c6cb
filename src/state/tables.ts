import TinyQueue from "tinyqueue";
import type { FeatureSet, Hooks } from "../handlers/feature-set.js";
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
import { AttemptTable, type AttemptList } from "./attempt-lists.js";
import { CascadeQueue } from "./cascades.js";
import type { Memory } from "./credit.js";
import { newMeters } from "./meters.js";
import { ObjectTable, type WatchList } from "./object-table.js";
import { DEFAULT_NODE_ORDER, type Policy, type Setup } from "./policy.js";
import type { Quota } from "./quotas.js";
import {
  NO_TOTALS,
  type Account,
  type Alias,
  type Allocation,
  type Attempt,
  type Code,
  type Departure,
  type Failure,
  type HandleOwner,
  type Job,
  type Node,
  type NodeSettings,
  type ObjectRecord,
  type Sender,
  type Shape,
  type Spec,
  type Subscriber,
  type Task,
  type TaskState,
  type Totals,
  type Trash,
} from "./records.js";
import type { Reservation } from "./reservations.js";
import { Table, type Editable } from "./table.js";
import type { TaskSet } from "./task-sets.js";

interface Timer {
  readonly at: Millis;
  readonly task: Task;
  /** The timer is void once the task has left this state. */
  readonly state: TaskState;
}

/** The kernel's tables of one partition, and the indexes that keep the work per message constant. Features add their own. */
export class Tables {
  readonly senders = new Table<SenderId, Sender>();
  readonly departures = new Table<SenderId, Departure>();
  readonly jobs = new Table<JobId, Job>();
  readonly nodes = new Table<NodeId, Node>();
  readonly code = new Table<string, Code>();
  readonly specs = new Table<SpecId, Spec>();
  readonly failures = new Table<FailureId, Failure>();
  readonly watchLists = new Table<string, WatchList>();
  readonly objects: ObjectTable = new ObjectTable(this);
  readonly aliases = new Table<ObjectId, Alias>();
  readonly tasks = new Table<TaskId, Task>();
  readonly allocations = new Table<AllocationId, Allocation>();
  readonly attemptLists = new Table<AttemptId, AttemptList>();
  readonly attempts = new AttemptTable(this.attemptLists);
  readonly trash = new Table<string, Trash>();
  readonly nodeSettings = new Table<string, NodeSettings>();
  readonly totals = new Table<"totals", Totals>();

  readonly addresses = new Map<Address, Sender>();
  readonly shapes = new Map<string, Shape>();
  /** Task sets with ready tasks. */
  readonly backlog = new Set<TaskSet>();
  /** Allocations with attempts that may have a task to send behind them. */
  readonly chains = new Set<Allocation>();
  timers = new TinyQueue<Timer>([], (a, b) => a.at - b.at);
  readonly cascades = new CascadeQueue();
  /** Subscribers whose object is settled. */
  readonly settled = new Set<Subscriber>();
  /** Jobs that are finishing or ending. */
  readonly closing = new Set<Job>();
  /** Jobs whose driver may believe that it has no credit. */
  readonly throttled = new Set<Job>();
  /** Jobs that are not admitted yet, and whether it is worth looking at them again. */
  readonly waitingJobs = new Set<Job>();
  mayAdmit = false;

  readonly reservations = new Set<Reservation>();
  /** Whether jobs may have quotas beyond their own. */
  hasQuotas = false;
  /** Which of the nodes with room is preferred. */
  nodeOrder = DEFAULT_NODE_ORDER;
  /** Counts the tasks that have come before the scheduler. */
  offered = 0;
  /** What all nodes offer; null if that has changed. */
  totalCapacity: Map<string, number> | null = null;
  /** Nodes that have some of their CPU in use and some free, which `binpacking` fills first. */
  readonly partlyUsed = new Set<Node>();
  /** Attempts that want their CPU back, and the quotas that they want it from. */
  readonly resuming = new Set<Attempt>();
  readonly wantedQuotas = new Set<Quota>();
  /** Where such an attempt is in line, once its quotas have the CPU for it. */
  readonly contested = new Set<Account>();
  /** By their handle's id, and those whose handle has lost a holder. */
  readonly handles = new Map<ObjectId, HandleOwner>();
  readonly releasedHandles = new Set<HandleOwner>();
  /** Whether a node or a quota has gained room since waiting bundles were last tried. */
  hasNewRoom = false;
  /** When senders were last asked to collect garbage, and how long to wait before asking again. */
  collecting = { at: 0, pause: 0 };
  /** Loaded objects whose stored rows still name a holder or a node that is gone. */
  readonly outdated = new Set<ObjectRecord>();
  /** Objects that name others and have outlasted their job, so that its end could not free their cycles. */
  readonly survivors = new Set<ObjectRecord>();
  /** The running standing jobs, by `queueJobId` or by their deployment's scope. */
  readonly standingJobs = new Map<string, Job>();
  /** Standing jobs that may have code that they no longer need. */
  readonly dirtyJobs = new Set<Job>();
  /** Keyed objects of standing jobs by their root task, and the roots whose keys may have come to their end. */
  readonly keyedUnder = new Map<TaskId, ObjectRecord[]>();
  /** Roots under whose keys a feature has rows of its own. */
  readonly keptUnder = new Set<TaskId>();
  readonly spentRoots: TaskId[] = [];
  /** How many tickets and reruns retain a root task's keys. */
  readonly retainedKeys = new Map<TaskId, number>();
  /** The first output of the call that each key of `remote` stands for, by `keyId`. */
  readonly keys = new Map<string, ObjectRecord>();
  /** The first outputs of drivers' keyed calls. */
  readonly driverKeys = new Set<ObjectRecord>();
  /** The keys of all blobs that a row names. */
  readonly blobs = new Set<string>();
  readonly taskCounts: Record<TaskState["kind"], number> = {
    waiting: 0,
    delayed: 0,
    parked: 0,
    ready: 0,
    queued: 0,
    assigned: 0,
    finished: 0,
  };
  readonly meters = newMeters();
  objectBytes = 0;
  nextSerial = 1;

  now: Millis = 0;
  /** The inbox's time up to the cursor, and since when it has run without a gap. */
  heardUpTo: Millis = 0;
  listeningSince: Millis = 0;
  healthCheckedAt: Millis = 0;
  /** When these tables were loaded. Before, nobody may have sent orders again. */
  resumedAt: Millis = 0;
  /** Redis's memory, as last measured. */
  memory: Memory = { used: 0, limit: Infinity };

  readonly policy: Policy;
  /** How the kernel calls on features. */
  readonly hooks: Hooks;
  private minted = 0;

  constructor(
    readonly setup: Setup,
    readonly features: FeatureSet,
  ) {
    this.hooks = features.hooks;
    this.policy = setup.policy;
  }

  mint<Id extends string>(): Id {
    // Joined, not concatenated, so that V8 keeps one flat string.
    return [this.setup.epoch, (++this.minted).toString(36)].join("-") as Id;
  }

  editTotals(): Editable<Totals> {
    const totals = this.totals.get("totals");
    return totals ? this.totals.edit(totals) : this.totals.add({ ...NO_TOTALS });
  }
}
