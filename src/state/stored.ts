// The stored form of the kernel's tables: a Redis hash from id to a MessagePack array. New fields go at the end of a row.
import type { StoredForm } from "../handlers/feature.js";
import type { Reaches } from "../protocol/cache.js";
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
import type { Blob, JobProfile, NodeProfile, Range } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Amounts } from "../protocol/resources.js";
import type { Trace } from "../protocol/trace.js";
import { membersOf, type AttemptList } from "./attempt-lists.js";
import type { AttemptNumber, ObjectKey, Rerun } from "./keys.js";
import { idsOf, mapList } from "./lists.js";
import {
  UNTRIED,
  type Attempt,
  type Charge,
  type Job,
  type Node,
  type NodeSettings,
  type ObjectRecord,
  type ObjectState,
  type Task,
  type Tries,
} from "./records.js";
import type { Table } from "./table.js";
import type { Tables } from "./tables.js";

export const FORMAT_VERSION = 2;

export type StoredState =
  | ["pending"]
  | ["uploading", contains: ObjectId[]]
  | ["inline", bytes: Uint8Array, contains: ObjectId[]]
  | ["blob", blob: Blob, contains: ObjectId[], copies: NodeId[], home?: NodeId | null]
  | ["packed", pack: ObjectId, range: Range]
  | ["list", members: ObjectId[]]
  | ["alias"]
  | ["failed", failure: FailureId];

/** `true` stands for the row's own job as a holder, and for its own id as a creator. */
export type StoredHolder = true | JobId | AttemptId;

/** `isClerk` is the stored name of `isControlOnly`. */
type StoredProfile = Omit<JobProfile, "isControlOnly"> & { isClerk?: boolean | undefined };

export const KEYED = 1;
export const EXCUSED = 2;

export interface KernelRows {
  totals: [
    finished: number,
    failed: number,
    transfers: number,
    transferBytes: number,
    peerTransfers?: number,
    peerBytes?: number,
    cancelled?: number,
  ];
  senders: [
    address: Address,
    heartbeat: Millis,
    handled: number,
    sent: number,
    timeout?: Millis | null,
    sentEpoch?: string,
  ];
  departures: [at: Millis, error: ErrorRecord];
  code: [blob: Blob, layers?: readonly string[], releasedAt?: Millis, reaches?: Reaches | null];
  jobs: [
    profile: StoredProfile,
    phase: Job["phase"],
    code: string[],
    unobserved: Unobserved,
    warned: string[],
    owner: Job["owner"],
    fate?: string | null,
    serial?: number,
    isAdmitted?: boolean,
    started?: Millis | null,
    isPrivate?: boolean,
    admissionSerial?: number,
    failedHolders?: AttemptId[],
  ];
  nodes: [profile: NodeProfile, joined: number, state: Node["state"]];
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
    key?: ObjectKey | null,
    digest?: string,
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
    trace?: Trace | null,
    inRetry?: AttemptNumber | null,
    rerun?: Rerun | null,
    outlives?: boolean,
    terms?: Task["terms"],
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
  nodeSettings: [isDrained: boolean | null, capacity: Amounts, foreign: NodeSettings["foreign"]];
  trash: [];
}

export type KernelTable = keyof KernelRows;
type RowOf<Name extends KernelTable> = NonNullable<ReturnType<Tables[Name]["get"]>>;

function storeProfile({ isControlOnly, ...profile }: JobProfile): StoredProfile {
  return isControlOnly ? { ...profile, isClerk: true } : profile;
}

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
    case "packed":
      return ["packed", state.pack.id, state.range];
    case "list":
      return ["list", idsOf(state.members)];
    case "alias":
      return ["alias"];
    case "failed":
      return ["failed", state.failure.id];
  }
}

function storeObject(row: ObjectRecord): KernelRows["objects"] {
  const stored: KernelRows["objects"] = [
    row.job,
    row.creator === row.id || row.creator,
    storeState(row.state),
    row.attempt,
    mapList(row.holders, ({ id }) => id === row.job || id),
    mapList(row.watches, ({ holder, wantsValue }) => [holder.id === row.job || holder.id, wantsValue]),
    (row.keyed ? KEYED : 0) | (row.excused ? EXCUSED : 0),
    row.keyed?.owner ?? null,
  ];
  if (row.digest) stored.push(row.keyed?.key ?? null, row.digest);
  else if (row.keyed?.key) stored.push(row.keyed.key);
  return stored;
}

function storeTask(row: Task): KernelRows["tasks"] {
  const stored: KernelRows["tasks"] = [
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
  if (row.terms) stored.push(row.trace, row.inRetry, row.rerun, row.outlives, row.terms);
  else if (row.inRetry || row.rerun || row.outlives) stored.push(row.trace, row.inRetry, row.rerun, row.outlives);
  else if (row.trace) stored.push(row.trace);
  return stored;
}

function storeAttemptList(row: AttemptList): KernelRows["attemptLists"] {
  const attempts = membersOf(row);
  const { node, frame, allocation, host } = attempts[0] as Attempt;
  const tasks = attempts.map(({ task }) => task.id);
  return [node.id, frame, allocation?.id ?? null, host && [host.member, host.life], idsOf(attempts), tasks];
}

const ENCODERS: { [Name in KernelTable]: (row: RowOf<Name>) => KernelRows[Name] } = {
  totals: (row) => [
    row.finished,
    row.failed,
    row.transfers,
    row.transferBytes,
    row.peerTransfers,
    row.peerBytes,
    row.cancelled,
  ],
  senders: (row) => [
    row.address,
    row.heartbeat,
    row.handled,
    row.sent,
    row.isOutdated ? null : row.timeout,
    row.sentEpoch,
  ],
  departures: (row) => [row.at, row.error],
  code: (row) => [row.blob, row.layers, row.releasedAt, row.reaches],
  jobs: (row) => [
    storeProfile(row.profile),
    row.phase,
    [...row.code],
    row.unobserved,
    [...row.warned],
    row.owner,
    row.fate,
    row.serial,
    row.isAdmitted,
    row.started,
    row.isPrivate,
    row.admissionSerial,
    [...row.failedHolders],
  ],
  nodes: (row) => [row.profile, row.joined, row.state],
  failures: (row) => [row.job, row.error, row.observed],
  aliases: (row) => [row.target],
  objects: storeObject,
  specs: (row) => [row.job.id, row.task],
  tasks: storeTask,
  watchLists: (row) => [row.job.id, row.wantsValue, row.objects],
  allocations: (row) => [
    row.node.id,
    row.taskSet.job.id,
    row.taskSet.shape.key,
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
  trash: () => [],
  nodeSettings: (row) => [row.isDrained, row.capacity, row.foreign],
};

export interface TableChanges {
  table: string;
  /** Ids and stored rows, in turns. */
  written: (string | unknown[])[];
  deleted: string[];
}

type AnyTable = Table<string, { id: string }>;

export function tableOf(tables: Tables, name: string): AnyTable {
  return (tables as unknown as Record<string, AnyTable>)[name] as AnyTable;
}

/** In the order in which they are loaded. Handles' owners come before the specs that name them. */
export function loadOrder(forms: ReadonlyMap<string, StoredForm>): string[] {
  const kernel = Object.keys(ENCODERS);
  const owners = [...forms.keys()].filter((name) => forms.get(name)?.ownsHandles);
  kernel.splice(kernel.indexOf("specs"), 0, ...owners);
  return [...new Set([...kernel, ...forms.keys()])];
}

/** It gives the stored row of an id, or undefined if there is none. */
export function encoderOf(tables: Tables, name: string): (id: string) => unknown[] | undefined {
  const table = tableOf(tables, name);
  const store = (tables.features.forms.get(name)?.store ?? ENCODERS[name as KernelTable]) as (
    row: unknown,
  ) => unknown[];
  return (id) => {
    const row = table.get(id);
    return row && store(row);
  };
}

/** What has changed since the last call. Pack it before the next step, since it shares parts with the tables. */
export function takeChanges(tables: Tables): TableChanges[] {
  const all: TableChanges[] = [];
  for (const table of tables.features.tableNames) {
    const ids = tableOf(tables, table).takeChanged();
    if (!ids) continue;
    const encode = encoderOf(tables, table);
    const changes: TableChanges = { table, written: [], deleted: [] };
    for (const id of ids) {
      const row = encode(id);
      if (row) changes.written.push(id, row);
      else changes.deleted.push(id);
    }
    all.push(changes);
  }
  return all;
}

/** For a partition that has no store. */
export function stopNotingChanges(tables: Tables): void {
  for (const name of tables.features.tableNames) tableOf(tables, name).stopNotingChanges();
}

/** For one that has just got a store: the next changes are all its rows. */
export function startNotingChanges(tables: Tables): void {
  for (const name of tables.features.tableNames) tableOf(tables, name).startNotingChanges();
}
