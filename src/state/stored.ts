// The stored form of each table: a Redis hash from id to a MessagePack array. New fields go at the end of a row.
import type { Original, ReplyTo, Timetable, Version } from "../protocol/durable.js";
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
  SpecId,
  TaskId,
} from "../protocol/ids.js";
import type { Blob, JobProfile, NodeProfile, TaskSpec } from "../protocol/messages.js";
import type { Minimum } from "../protocol/questions.js";
import type { Strategy } from "../protocol/requests.js";
import type { Amounts } from "../protocol/resources.js";
import type { SweepPolicy, SweepTerms } from "../protocol/sweeps.js";
import type { TargetSettings } from "../protocol/targets.js";
import type { PartitionPolicy, QueueSettings } from "../protocol/tenants.js";
import type { Trace } from "../protocol/trace.js";
import { packOnce } from "../protocol/wire.js";
import { membersOf } from "./attempt-lists.js";
import type { AttemptList } from "./attempt-lists.js";
import type { Charge, Pace } from "./charges.js";
import { idsOf, mapList } from "./lists.js";
import { UNTRIED } from "./records.js";
import type { Attempt, Job, Node, NodeSettings, ObjectState, Task, Tries } from "./records.js";
import type { Progress } from "./sweeps.js";
import type { Table } from "./table.js";
import type { Tables } from "./tables.js";
import type { TargetEntry } from "./targets.js";
import type { Tenant } from "./tenants.js";
import type { ItemStream } from "./tethers.js";

export const FORMAT_VERSION = 1;

export type StoredState =
  | ["pending"]
  | ["uploading", contains: ObjectId[]]
  | ["inline", bytes: Uint8Array, contains: ObjectId[]]
  | ["blob", blob: Blob, contains: ObjectId[], copies: NodeId[], home?: NodeId | null]
  | ["list", members: ObjectId[]]
  | ["alias"]
  | ["failed", failure: FailureId];

/** `true` stands for the row's own job as a holder, and for its own id as a creator. */
export type StoredHolder = true | JobId | AttemptId;

export const KEYED = 1;
export const EXCUSED = 2;

export interface StoredRows {
  totals: [
    finished: number,
    failed: number,
    transfers: number,
    transferBytes: number,
    peerTransfers?: number,
    peerBytes?: number,
  ];
  senders: [address: Address, heartbeat: Millis, handled: number, sent: number];
  departures: [at: Millis, error: ErrorRecord];
  code: [blob: Blob];
  jobs: [
    profile: JobProfile,
    phase: Job["phase"],
    code: string[],
    unobserved: Unobserved,
    warned: string[],
    owner: Job["owner"],
    fate?: string | null,
    serial?: number,
    isAdmitted?: boolean,
  ];
  nodes: [profile: NodeProfile, joined: number, state: Node["state"]];
  tallies: [finished: number, failed: number, millis: Millis, after: string[], calledBy: string[]];
  minimums: [bundles: Minimum["bundles"]];
  specs: [job: JobId, task: TaskSpec];
  failures: [job: JobId, error: ErrorRecord, observed: boolean];
  aliases: [target: ObjectId];
  objects: [
    job: JobId,
    creator: true | TaskId | null,
    state: StoredState,
    attempt: number,
    holders: readonly StoredHolder[],
    watches: readonly [holder: StoredHolder, wantsValue: boolean][],
    flags: number,
    keyOwner: TaskId | null,
  ];
  tasks: [
    spec: SpecId,
    serial: number,
    parent: TaskId | null,
    depth: number,
    args: Uint8Array | null,
    inputs: ObjectId[],
    refs: ObjectId[],
    state: null | "finished" | Millis,
    tries: Tries | null,
    cancelling: Task["cancelling"],
    usesKeys: boolean,
    caller?: string | null,
    trace?: Trace,
  ];
  watchLists: [job: JobId, wantsValue: boolean, objects: ObjectId[]];
  allocations: [
    node: NodeId,
    job: JobId,
    shape: string,
    lent: boolean,
    bundle?: [group: ObjectId, index: number] | null,
    serial?: number,
    isPreempted?: boolean,
  ];
  attempts: [
    task: TaskId,
    node: NodeId,
    frame: number,
    allocation: AllocationId | null,
    phase: Attempt["phase"],
    progress: number | null,
    host?: [member: TaskId, life: AttemptId] | null,
    charge?: Charge | null,
    isEarly?: boolean,
  ];
  attemptLists: [
    node: NodeId,
    frame: number,
    allocation: AllocationId | null,
    host: [member: TaskId, life: AttemptId] | null,
    attempts: AttemptId[],
    tasks: TaskId[],
  ];
  actors: [className: string, name: string | null, detached: boolean, isPool: boolean, snapshots: (ObjectId | null)[]];
  groups: [
    name: string | null,
    detached: boolean,
    strategy: Strategy,
    serial: number,
    isRemoved: boolean,
    bundles: [demand: Amounts, node: NodeId | null][],
    due?: Millis | null,
  ];
  streams: [window: number, read: number, unread: number, reader: ItemStream["reader"]];
  config: [serial: number, checksum: string, policy: PartitionPolicy | null];
  tenants: [state: Tenant["state"], settings: QueueSettings];
  nodeSettings: [isDrained: boolean | null, capacity: Amounts, foreign: NodeSettings["foreign"]];
  kv: [bytes: Uint8Array];
  topics: [count: number];
  outbox: [node: NodeId, packedFrame: Uint8Array];
  trash: [];
  deployments: [job: JobId, versions: Version[]];
  throttles: [];
  tickets: [
    job: JobId,
    fingerprint: string,
    result: ObjectId,
    exported: ObjectId[],
    ttl: Millis,
    due: Millis | null,
    waiting: ReplyTo[],
  ];
  answers: [
    key: string,
    to: ReplyTo | null,
    objects: ObjectId[],
    error: ErrorRecord | null,
    original: Original | null,
    expires: Millis,
  ];
  names: [object: ObjectId];
  schedules: [
    job: JobId,
    timetable: Timetable,
    spec: TaskSpec,
    args: Uint8Array | null,
    inputs: ObjectId[],
    refs: ObjectId[],
    due: Millis | null,
    last: string | null,
  ];
  targets: [lists: TargetEntry["lists"], own: TargetSettings, isOwn: boolean];
  paces: [starts: Pace["starts"]];
  sweeps: [
    key: string,
    job: JobId,
    terms: SweepTerms,
    spec: TaskSpec,
    args: Uint8Array | null,
    inputs: ObjectId[],
    refs: ObjectId[],
  ];
  sweepRules: [policy: SweepPolicy];
  runs: [job: JobId, sweep: string, unit: string];
  progress: [done: Progress["done"], setbacks: Progress["setbacks"]];
}

export type TableName = keyof StoredRows;
type RowOf<Name extends TableName> = NonNullable<ReturnType<Tables[Name]["get"]>>;

function storeState(state: ObjectState): StoredState {
  switch (state.kind) {
    case "pending":
      return ["pending"];
    case "uploading":
      return ["uploading", idsOf(state.contains)];
    case "inline":
      return ["inline", state.bytes, idsOf(state.contains)];
    case "blob":
      return ["blob", state.blob, idsOf(state.contains), idsOf(state.copies), state.home ?? null];
    case "list":
      return ["list", idsOf(state.members)];
    case "alias":
      return ["alias"];
    case "failed":
      return ["failed", state.failure.id];
  }
}

function storeTask(row: Task): StoredRows["tasks"] {
  const stored: StoredRows["tasks"] = [
    row.spec.id,
    row.serial,
    row.parent?.id ?? null,
    row.depth,
    row.args,
    idsOf(row.inputs),
    idsOf(row.refs),
    row.state.kind === "finished" ? "finished" : row.state.kind === "delayed" ? row.state.until : null,
    row.tries === UNTRIED ? null : row.tries,
    row.cancelling,
    row.usesKeys,
    row.caller,
  ];
  if (row.trace) stored.push(row.trace);
  return stored;
}

function storeAttemptList(row: AttemptList): StoredRows["attemptLists"] {
  const attempts = membersOf(row);
  const { node, frame, allocation, host } = attempts[0] as Attempt;
  const tasks = attempts.map(({ task }) => task.id);
  return [node.id, frame, allocation?.id ?? null, host && [host.member, host.life], idsOf(attempts), tasks];
}

const ENCODERS: { [Name in TableName]: (row: RowOf<Name>) => StoredRows[Name] } = {
  totals: (row) => [row.finished, row.failed, row.transfers, row.transferBytes, row.peerTransfers, row.peerBytes],
  senders: (row) => [row.address, row.heartbeat, row.handled, row.sent],
  departures: (row) => [row.at, row.error],
  code: (row) => [row.blob],
  jobs: (row) => [
    row.profile,
    row.phase,
    [...row.code],
    row.unobserved,
    [...row.warned],
    row.owner,
    row.fate,
    row.serial,
    row.isAdmitted,
  ],
  tallies: (row) => [row.finished, row.failed, row.millis, [...row.after], [...row.calledBy]],
  minimums: (row) => [row.bundles],
  nodes: (row) => [row.profile, row.joined, row.state],
  failures: (row) => [row.job, row.error, row.observed],
  aliases: (row) => [row.target],
  objects: (row) => [
    row.job,
    row.creator === row.id || row.creator,
    storeState(row.state),
    row.attempt,
    mapList(row.holders, ({ id }) => id === row.job || id),
    mapList(row.watches, ({ holder, wantsValue }) => [holder.id === row.job || holder.id, wantsValue]),
    (row.keyed ? KEYED : 0) | (row.excused ? EXCUSED : 0),
    row.keyOwner,
  ],
  actors: (row) => [
    row.className,
    row.name,
    row.detached,
    row.isPool,
    row.members.map(({ snapshot }) => snapshot?.id ?? null),
  ],
  groups: (row) => [
    row.name,
    row.detached,
    row.strategy,
    row.serial,
    row.isRemoved,
    row.bundles.map(({ demand, node }) => [demand, node?.id ?? null]),
    row.due,
  ],
  streams: (row) => [row.window, row.read, row.items.length, row.reader],
  specs: (row) => [row.job.id, row.task],
  tasks: storeTask,
  watchLists: (row) => [row.job.id, row.wantsValue, row.objects],
  allocations: (row) => [
    row.node.id,
    row.lane.job.id,
    row.lane.shape.key,
    row.lent,
    row.bundle && [row.bundle.group.id, row.bundle.index],
    row.serial,
    row.isPreempted,
  ],
  attempts: (row) => [
    row.task.id,
    row.node.id,
    row.frame,
    row.allocation?.id ?? null,
    row.phase,
    row.progress,
    row.host && [row.host.member, row.host.life],
    row.charge,
    row.isEarly,
  ],
  attemptLists: storeAttemptList,
  outbox: (row) => [row.node, packOnce(row.frame)],
  trash: () => [],
  deployments: (row) => [row.job.id, row.versions],
  throttles: () => [],
  tickets: (row) => [row.job, row.fingerprint, row.result.id, idsOf(row.exported), row.ttl, row.due, row.waiting],
  answers: (row) => [row.key, row.to, idsOf(row.objects), row.error, row.original, row.expires],
  names: (row) => [row.object.id],
  config: (row) => [row.serial, row.checksum, row.policy],
  tenants: (row) => [row.state, row.settings],
  nodeSettings: (row) => [row.isDrained, row.capacity, row.foreign],
  kv: (row) => [row.bytes],
  topics: (row) => [row.count],
  schedules: (row) => [
    row.job.id,
    row.timetable,
    row.spec,
    row.args,
    idsOf(row.inputs),
    idsOf(row.refs),
    row.due,
    row.last,
  ],
  targets: (row) => [row.lists, row.own, row.isOwn],
  paces: (row) => [row.starts],
  sweeps: (row) => [row.key, row.job.id, row.terms, row.spec, row.args, idsOf(row.inputs), idsOf(row.refs)],
  sweepRules: (row) => [row.policy],
  runs: (row) => [row.job.id, row.sweep, row.unit],
  progress: (row) => [row.done, row.setbacks],
};

/** In the order in which they are loaded. */
export const TABLE_NAMES = Object.keys(ENCODERS) as TableName[];

export interface TableChanges {
  table: TableName;
  /** Ids and stored rows, in turns. */
  written: (string | unknown[])[];
  deleted: string[];
}

/** The stored row of `id`, or undefined if there is none. */
export function storedRow(tables: Tables, name: TableName, id: string): unknown[] | undefined {
  const row = (tables[name] as Table<string, { id: string }>).get(id);
  return row && (ENCODERS[name] as (row: unknown) => unknown[])(row);
}

/** What has changed since the last call. Pack it before the next step, since it shares parts with the tables. */
export function takeChanges(tables: Tables): TableChanges[] {
  return TABLE_NAMES.flatMap((table) => {
    const changes: TableChanges = { table, written: [], deleted: [] };
    for (const id of tables[table].takeChanged()) {
      const row = storedRow(tables, table, id);
      if (row) changes.written.push(id, row);
      else changes.deleted.push(id);
    }
    return changes.written.length + changes.deleted.length > 0 ? [changes] : [];
  });
}

/** For a partition that has no store. */
export function stopNotingChanges(tables: Tables): void {
  for (const table of TABLE_NAMES) tables[table].stopNotingChanges();
}
