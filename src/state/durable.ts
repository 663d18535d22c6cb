// The rows of work that outlives its caller. Each pins the objects that it names.
import type { Original, ReplyTo, Timetable, Version } from "../protocol/durable.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { JobId, Millis } from "../protocol/ids.js";
import type { JobProfile, TaskSpec } from "../protocol/messages.js";
import type { Job, ObjectRecord, Task } from "./records.js";
import type { Run, Sweep } from "./sweeps.js";
import type { Tables } from "./tables.js";

export interface Deployment {
  /** Its name. */
  readonly id: string;
  readonly job: Job;
  /** The current one first. */
  versions: Version[];
}

/** A deployment that is out of credit. Every replica's ingress reads this table. */
export interface Throttle {
  readonly id: string;
}

/** A key, with the result that it stands for. */
export interface Ticket {
  readonly kind: "ticket";
  readonly id: string;
  readonly job: JobId;
  readonly fingerprint: string;
  readonly result: ObjectRecord;
  /** For a large result: its bytes as producers get them, and their content type. */
  exported: readonly ObjectRecord[];
  readonly ttl: Millis;
  /** When it expires; null until its work has ended. */
  due: Millis | null;
  /** The copies of its message that are not answered yet. */
  waiting: ReplyTo[];
}

/** Something to tell a producer, until a replica has delivered it. */
export interface Answer {
  readonly id: string;
  readonly key: string;
  /** Null for a dead letter. */
  readonly to: ReplyTo | null;
  /** The result, or what a ticket has `exported`; none with an error. */
  readonly objects: readonly ObjectRecord[];
  readonly error: ErrorRecord | null;
  /** A dead letter's message. */
  readonly original: Original | null;
  /** It is given up after this. */
  readonly expires: Millis;
}

export interface KeptName {
  readonly id: string;
  readonly object: ObjectRecord;
}

export interface Schedule {
  readonly kind: "schedule";
  readonly id: string;
  readonly job: Job;
  readonly timetable: Timetable;
  readonly spec: TaskSpec;
  readonly args: Uint8Array | null;
  readonly inputs: readonly ObjectRecord[];
  readonly refs: readonly ObjectRecord[];
  /** Its next tick. */
  due: Millis | null;
  /** The id of its last run's ticket. */
  last: string | null;
}

export type Pinning = Ticket | Answer | KeptName | Schedule | Sweep | Run;

/** An id within a scope, which is a tenant queue or, after `@`, a deployment. No scope has a space. */
export function scoped(scope: string, name: string): string {
  return `${scope} ${name}`;
}

export function unscoped(id: string): [scope: string, name: string] {
  const space = id.indexOf(" ");
  return [id.slice(0, space), id.slice(space + 1)];
}

/** Each user of a tenant queue has a standing job of their own, so that their limits hold for it too. */
export function queueJobId({ queue, user = "" }: JobProfile): string {
  return scoped(queue, user);
}

export function deploymentScope(name: string): string {
  return `@${name}`;
}

export function pinnedBy(row: Pinning): readonly ObjectRecord[] {
  if ("object" in row) return [row.object];
  if ("objects" in row) return row.objects;
  return row.kind === "ticket" ? [row.result, ...row.exported] : row.inputs.concat(row.refs);
}

export function* pinningRows(tables: Tables): Generator<Pinning> {
  for (const table of [tables.tickets, tables.answers, tables.names, tables.schedules, tables.sweeps, tables.runs])
    yield* table.values();
}

/** Enters (1) or withdraws (-1) a row's pins, and its claim on its job. */
export function accountPinning(tables: Tables, row: Pinning, sign: 1 | -1): void {
  for (const object of pinnedBy(row)) object.pins += sign;
  if (!("kind" in row)) return;
  const job = row.kind === "ticket" ? tables.jobs.get(row.job) : row.job;
  if (!job) return;
  job.claims += sign;
  if ("spec" in row) job.plans[sign === 1 ? "add" : "delete"](row);
  if ("spec" in row || job.claims === 0) tables.untidy.add(job);
}

export function setDue(tables: Tables, row: Ticket | Schedule, due: Millis | null): void {
  row.due = due;
  if (due !== null) tables.deadlines.push({ at: due, row });
}

/** The task with no parent above this one. */
export function rootOf(task: Task): Task {
  let top = task;
  while (top.parent) top = top.root ?? top.parent;
  return top === task ? task : (task.root = top);
}

/** In a standing job a key lasts as long as its root task's row, since the job itself may never end. */
export function indexKeyed(tables: Tables, object: ObjectRecord): void {
  const { keyOwner } = object;
  if (keyOwner && !tables.keyedUnder.get(keyOwner)?.push(object)) tables.keyedUnder.set(keyOwner, [object]);
}
