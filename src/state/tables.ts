import TinyQueue from "tinyqueue";
import type { Events, Topic } from "../protocol/events.js";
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
import { DEFAULT_LIMITS } from "../protocol/limits.js";
import type { Limits } from "../protocol/limits.js";
import type { Minimum } from "../protocol/questions.js";
import { MIB } from "../protocol/units.js";
import type { Actor, Member } from "./actors.js";
import { Agenda } from "./agenda.js";
import { AttemptTable } from "./attempt-lists.js";
import type { AttemptList } from "./attempt-lists.js";
import type { Pace } from "./charges.js";
import type { Answer, Deployment, KeptName, Schedule, Throttle, Ticket } from "./durable.js";
import type { TopicCount } from "./events.js";
import { Fleet } from "./fleet.js";
import type { Group } from "./groups.js";
import { ObjectTable } from "./implied.js";
import type { WatchList } from "./implied.js";
import type { KvEntry } from "./kv.js";
import type { Lane } from "./lanes.js";
import { newMeters } from "./meters.js";
import type { Quota } from "./quotas.js";
import { NO_TOTALS } from "./records.js";
import type {
  Account,
  Alias,
  Allocation,
  Attempt,
  Code,
  Departure,
  Failure,
  Job,
  Node,
  NodeSettings,
  ObjectRecord,
  OutboxEntry,
  Sender,
  Shape,
  Spec,
  Task,
  TaskState,
  Totals,
  Trash,
} from "./records.js";
import type { Reservation } from "./reservations.js";
import type { Progress, Run, Sweep, SweepRules } from "./sweeps.js";
import { Table } from "./table.js";
import type { NameTally } from "./tallies.js";
import type { TargetEntry } from "./targets.js";
import type { Config, Tenant } from "./tenants.js";
import type { ItemStream, Tether } from "./tethers.js";

export const ALGORITHMS = ["locality", "naive"] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

/** How a lock holder runs its partition. */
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
  /** Whether a message through RabbitMQ must have a `userId`. */
  needsAmqpUser: boolean;
  /** Values and work for a sender wait while it has this much unread. */
  replyCredit: number;
  /** The weight at which each part of a step (inputs, cascades, dispatch) stops. */
  stepWeight: number;
  /** How many task events the history keeps. */
  taskEvents: number;
}

export const DEFAULT_POLICY: Policy = {
  algorithm: "locality",
  heartbeat: 3000,
  missedHeartbeats: 5,
  limits: DEFAULT_LIMITS,
  jobCredit: 256 * MIB,
  deploymentCredit: 200_000,
  needsAmqpUser: false,
  replyCredit: 8 * MIB,
  stepWeight: 2 * MIB,
  taskEvents: 100_000,
};

export interface Setup {
  partition: string;
  /** Unique to this load of the tables, even across a rollback. It starts every id that they mint. */
  epoch: string;
  /** Starts every blob key of the partition. */
  blobPrefix: string;
  policy: Policy;
}

export interface Timer {
  readonly at: Millis;
  readonly task: Task;
  /** The timer is void once the task has left this state. */
  readonly state: TaskState;
}

/** One partition: its stored tables, and the indexes that keep the work per message constant. */
export class Tables {
  readonly senders = new Table<SenderId, Sender>();
  readonly departures = new Table<SenderId, Departure>();
  readonly jobs = new Table<JobId, Job>();
  readonly nodes = new Table<NodeId, Node>();
  readonly code = new Table<string, Code>();
  readonly specs = new Table<SpecId, Spec>();
  readonly failures = new Table<FailureId, Failure>();
  readonly watchLists = new Table<string, WatchList>();
  readonly objects = new ObjectTable(this.watchLists);
  readonly aliases = new Table<ObjectId, Alias>();
  readonly tasks = new Table<TaskId, Task>();
  readonly allocations = new Table<AllocationId, Allocation>();
  readonly attemptLists = new Table<AttemptId, AttemptList>();
  readonly attempts = new AttemptTable(this.attemptLists);
  readonly outbox = new Table<string, OutboxEntry>();
  readonly trash = new Table<string, Trash>();
  readonly deployments = new Table<string, Deployment>();
  readonly throttles = new Table<string, Throttle>();
  readonly tickets = new Table<string, Ticket>();
  readonly answers = new Table<string, Answer>();
  readonly names = new Table<string, KeptName>();
  readonly schedules = new Table<string, Schedule>();
  readonly actors = new Table<ObjectId, Actor>();
  readonly groups = new Table<ObjectId, Group>();
  readonly streams = new Table<ObjectId, ItemStream>();
  readonly kv = new Table<string, KvEntry>();
  readonly topics = new Table<Topic, TopicCount>();
  readonly config = new Table<"config", Config>();
  readonly tenants = new Table<string, Tenant>();
  readonly nodeSettings = new Table<string, NodeSettings>();
  readonly targets = new Table<string, TargetEntry>();
  readonly paces = new Table<string, Pace>();
  readonly sweeps = new Table<string, Sweep>();
  readonly sweepRules = new Table<"rules", SweepRules>();
  readonly runs = new Table<TaskId, Run>();
  readonly progress = new Table<string, Progress>();
  readonly tallies = new Table<string, NameTally>();
  readonly minimums = new Table<string, Minimum>();
  readonly totals = new Table<"totals", Totals>();

  readonly addresses = new Map<Address, Sender>();
  readonly shapes = new Map<string, Shape>();
  /** Lanes with ready tasks. */
  readonly backlog = new Set<Lane>();
  /** Allocations whose last attempt may have a task to send behind it. */
  readonly chains = new Set<Allocation>();
  readonly timers = new TinyQueue<Timer>([], (a, b) => a.at - b.at);
  readonly agenda = new Agenda();
  readonly fleet = new Fleet();
  /** Jobs that are finishing or ending. */
  readonly closing = new Set<Job>();
  /** Jobs whose driver may believe that it has no credit. */
  readonly throttled = new Set<Job>();
  /** Jobs that are not admitted yet, and whether it is worth looking at them again. */
  readonly waitingJobs = new Set<Job>();
  mayAdmit = false;
  /** Groups that hold placeholders. */
  readonly gangs = new Set<Group>();
  readonly reservations = new Set<Reservation>();
  /** What all nodes offer; null if that has changed. */
  totalCapacity: Map<string, number> | null = null;
  /** Nodes that have some of their CPU in use and some free, which `binpacking` fills first. */
  readonly partlyUsed = new Set<Node>();
  /** Attempts that want their CPU back, and the quotas that they want it from. */
  readonly resuming = new Set<Attempt>();
  readonly wantedQuotas = new Set<Quota>();
  /** Where such an attempt is in line, once its quotas have the CPU for it. */
  readonly contested = new Set<Account>();
  /** Actors, groups and streams by their handles, and those whose handle has lost a holder. */
  readonly tethers = new Map<ObjectRecord, Tether>();
  readonly loose = new Set<Tether>();
  /** Live actors and groups by `nameId`. */
  readonly named = new Map<string, Actor | Group>();
  /** By the task that is their life. */
  readonly members = new Map<TaskId, { actor: Actor; member: Member }>();
  /** Actors that may be able to take a call, and streams that may have something for their reader. */
  readonly stirredActors = new Set<Actor>();
  readonly stirredStreams = new Set<ItemStream>();
  /** Groups with a bundle that has no node, and those that wait for their work to stop. */
  readonly pendingGroups = new Set<Group>();
  readonly removedGroups = new Set<Group>();
  /** Whether it is worth trying the pending groups again. */
  hasNewRoom = false;
  readonly kvSpaces = new Map<string, Set<string>>();
  /** This step's events, and the nodes whose use has changed since their last. */
  readonly news = new Map<Topic, Events[Topic][]>();
  readonly changedUse = new Set<Node>();
  /** When senders were last asked to collect garbage, and how long to wait before asking again. */
  collecting = { at: 0, pause: 0 };
  /** Loaded objects whose stored rows still name a holder or a node that is gone. */
  readonly outdated = new Set<ObjectRecord>();
  /** Objects that name others and have outlasted their job, so that its end could not free their cycles. */
  readonly survivors = new Set<ObjectRecord>();
  /** When tickets expire and schedules fire. One is void once its row has another `due`. */
  readonly deadlines = new TinyQueue<{ at: Millis; row: Ticket | Schedule }>([], (a, b) => a.at - b.at);
  /** Tickets whose work has ended, or that have a new copy to answer. */
  readonly settledTickets = new Set<Ticket>();
  /** The standing job of each tenant queue that has one. */
  readonly queueJobs = new Map<string, Job>();
  /** Standing jobs that may have code that they no longer need. */
  readonly untidy = new Set<Job>();
  /** Keyed objects of standing jobs by their root task, and the roots whose rows have gone. */
  readonly keyedUnder = new Map<TaskId, ObjectRecord[]>();
  readonly spentRoots: { id: TaskId; job: JobId }[] = [];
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
  /** Where long listings have got to, by their cursors, for the few seconds in which the next page may be asked for. */
  readonly bookmarks = new Map<string, { rest: Iterator<unknown>; at: Millis }>();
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
  memory = { used: 0, limit: Infinity };

  readonly policy: Policy;
  private minted = 0;

  constructor(readonly setup: Setup) {
    this.policy = setup.policy;
  }

  mint<Id extends string>(): Id {
    // Joined, not concatenated, so that V8 keeps one flat string.
    return [this.setup.epoch, (++this.minted).toString(36)].join("-") as Id;
  }

  /** The totals, for a caller that is about to change them. */
  changeTotals(): Totals {
    const totals = this.totals.get("totals");
    if (!totals) return this.totals.add({ ...NO_TOTALS });
    this.totals.touch(totals);
    return totals;
  }
}
