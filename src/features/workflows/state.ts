import type { JobId, Millis, TaskId } from "../../protocol/ids.js";
import type { Entry } from "../../protocol/workflows.js";
import { Deadlines } from "../../state/deadlines.js";
import type { ObjectRecord, Subscriber, Task } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { SubmissionTables } from "../submissions/state.js";

/** A workflow's journal. It outlasts its task for as long as that may be run again. */
export interface Run {
  /** The owner of its keys; for one that a workflow has called, a hash of that run and the call's name. */
  readonly id: string;
  readonly job: JobId;
  /** The id of its ticket, or else of its task in its queue. Mail is sent to that. */
  readonly address: string;
  readonly parent: string | null;
  /** Null once that has ended. */
  readonly task: Task | null;
  /** The entry whose error it has failed with. */
  readonly blamed: string | null;
  readonly cancel: { readonly why: string; readonly isThrown: boolean } | null;
  /** Set from just before it is suspended until it is on a node again. */
  readonly waits: {
    readonly until: Millis | null;
    readonly objects: readonly ObjectRecord[];
    readonly mail: string[];
  } | null;
  // derived
  /** By their serials, with holes where they were dropped. */
  entries: (EntryRow | undefined)[];
  /** The spare ones by name. Most runs have none of these three. */
  spares: Map<string, EntryRow[]> | null;
  children: Set<Run> | null;
  wakers: Waker[] | null;
}

export interface EntryRow extends Pick<Entry, "name" | "kind" | "bytes"> {
  /** Its run's id, and its serial. */
  readonly id: string;
  readonly objects: readonly ObjectRecord[];
  readonly at: Millis;
  readonly isSpare: boolean;
}

/** Waits for one object on behalf of a suspended run. */
export interface Waker extends Subscriber {
  readonly run: Run;
  readonly object: ObjectRecord;
}

export interface MailRow {
  readonly id: string;
  readonly address: string;
  /** Its place among those of its address. */
  readonly serial: number;
  readonly name: string;
  /** The id that its sender gave it. */
  readonly given: string | null;
  /** Null once it is received. It then stays only for its given id. */
  readonly bytes: Uint8Array | null;
  /** It is dropped then, unless its run has come. */
  readonly due: Millis;
}

interface Mailbox {
  readonly rows: Set<MailRow>;
  /** In the order of their sending, and their bytes. */
  readonly unread: Set<MailRow>;
  unreadBytes: number;
  readonly givenIds: Set<string>;
  nextSerial: number;
}

export class WorkflowState {
  readonly journals = new Table<string, Run>();
  readonly entries = new Table<string, EntryRow>();
  readonly mail = new Table<string, MailRow>();
  readonly runOfTask = new Map<TaskId, Run>();
  readonly runsAt = new Map<string, Run[]>();
  readonly mailboxes = new Map<string, Mailbox>();
  readonly mailExpiries = new Deadlines<MailRow>();
  /** Their tasks have ended, and they may be of no more use. */
  readonly endedRuns = new Set<Run>();
  /** While a run's call is handled: whose, and under which name. */
  calling: { run: Run; name: string } | null = null;
}

export type WorkflowTables = SubmissionTables & WorkflowState;

export function newRun(fields: Omit<Run, "entries" | "spares" | "children" | "wakers">): Run {
  const { id, job, address, parent, task, blamed, cancel, waits } = fields;
  return {
    id,
    job,
    address,
    parent,
    task,
    blamed,
    cancel,
    waits,
    entries: [],
    spares: null,
    children: null,
    wakers: null,
  };
}

/** Enters a new or a loaded run in the indexes. Its parent may come later. */
export function indexRun(tables: WorkflowTables, run: Run): void {
  if (run.task) tables.runOfTask.set(run.task.id, run);
  if (run.parent === null) tables.keptUnder.add(run.id as TaskId);
  tables.runsAt.set(run.address, [...(tables.runsAt.get(run.address) ?? []), run]);
}

export function linkToParent(tables: WorkflowTables, run: Run): void {
  const parent = run.parent === null ? undefined : tables.journals.get(run.parent);
  if (parent) (parent.children ??= new Set()).add(run);
}
