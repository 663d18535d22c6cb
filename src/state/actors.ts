// An actor's life is a task that stays, and whose retries are its restarts. Its calls are tasks that wait in lines.
import TinyQueue from "tinyqueue";
import { outputId } from "../protocol/ids.js";
import type { ObjectId, TaskId } from "../protocol/ids.js";
import type { Attempt, ObjectRecord, Task } from "./records.js";
import type { Tables } from "./tables.js";
import { accountTether } from "./tethers.js";

/** The one life of an actor, or one of a pool's. */
export interface Member {
  /** That of its life's task. */
  readonly id: TaskId;
  snapshot: ObjectRecord | null;
  // derived
  /** The calls that its node has. */
  readonly calls: Set<Attempt>;
  /** The expected time of the short ones, in whole microseconds, and how many others there are. */
  load: number;
  slow: number;
}

/** One caller's calls that no node has, oldest first. One that has ended is skipped when it comes up. */
export interface Line {
  readonly caller: string;
  readonly calls: TinyQueue<Task>;
}

export interface Actor {
  readonly kind: "actor";
  readonly id: ObjectId;
  /** Pending while the actor lives. Then it has the error with which calls fail. */
  readonly handle: ObjectRecord;
  readonly className: string;
  /** As `nameId` makes it. */
  readonly name: string | null;
  readonly detached: boolean;
  readonly isPool: boolean;
  readonly members: readonly Member[];
  // derived
  /** It was ended on purpose, so its calls' failures are no news. False after a load. */
  wasKilled: boolean;
  readonly calls: Set<Task>;
  readonly lines: Map<string, Line>;
  /** The lines whose first call may be able to go, in the order of their turns. */
  readonly open: Set<Line>;
}

type StoredActor = Pick<Actor, "handle" | "className" | "name" | "detached" | "isPool">;

export function newActor(stored: StoredActor, snapshots: (ObjectRecord | null)[]): Actor {
  const { id } = stored.handle;
  const members = snapshots.map((snapshot, index): Member => ({
    id: outputId(id, index),
    snapshot,
    calls: new Set(),
    load: 0,
    slow: 0,
  }));
  const { handle, className, name, detached, isPool } = stored;
  return {
    kind: "actor",
    id,
    handle,
    className,
    name,
    detached,
    isPool,
    members,
    wasKilled: false,
    calls: new Set(),
    lines: new Map(),
    open: new Set(),
  };
}

export function isAlive({ handle }: Actor): boolean {
  return handle.state.kind === "pending";
}

/** Enters a new or a loaded actor in the indexes. */
export function indexActor(tables: Tables, actor: Actor): void {
  accountTether(tables, actor, 1);
  for (const member of actor.members) tables.members.set(member.id, { actor, member });
}

export function removeActor(tables: Tables, actor: Actor): void {
  tables.actors.delete(actor);
  accountTether(tables, actor, -1);
  for (const { id } of actor.members) tables.members.delete(id);
}

/** The attempt that takes the member's calls now. */
export function servingLife(tables: Tables, { id }: Member): Attempt | undefined {
  const state = tables.tasks.get(id)?.state;
  return state?.kind === "assigned" && state.attempt.phase === "serving" ? state.attempt : undefined;
}

function bySerial(a: Task, b: Task): number {
  return a.serial - b.serial;
}

function lineOf(actor: Actor, task: Task): Line {
  const caller = task.caller ?? "";
  let line = actor.lines.get(caller);
  if (!line) actor.lines.set(caller, (line = { caller, calls: new TinyQueue([], bySerial) }));
  return line;
}

/** Gives a call its place before it has its inputs, so that later ones wait for it. A pool keeps no order. */
export function lineUp(task: Task): void {
  const { actor } = task.spec;
  if (actor && !actor.isPool) lineOf(actor, task).calls.push(task);
}

/** The first in the line of the call's caller, whatever its state. */
export function firstInLine(task: Task): Task | undefined {
  return task.spec.actor?.lines.get(task.caller ?? "")?.calls.peek();
}

/** A call has its inputs or has ended, so its line may be able to move. */
export function stirLine(tables: Tables, task: Task): void {
  const { actor } = task.spec;
  if (!actor) return;
  const line = lineOf(actor, task);
  if (actor.isPool && task.state.kind === "queued") line.calls.push(task);
  actor.open.add(line);
  tables.stirredActors.add(actor);
}

/** The line's first call, if that can go. */
export function headOfLine(actor: Actor, line: Line): Task | undefined {
  while (line.calls.peek()?.state.kind === "finished") line.calls.pop();
  const head = line.calls.peek();
  if (!head) actor.lines.delete(line.caller);
  return head?.state.kind === "queued" ? head : undefined;
}

/** Enters (1) or withdraws (-1) a call's attempt with the member that it went to. */
export function accountCall(tables: Tables, attempt: Attempt, sign: 1 | -1): void {
  const found = attempt.host && tables.members.get(attempt.host.member);
  if (!found) return;
  const { actor, member } = found;
  member.calls[sign === 1 ? "add" : "delete"](attempt);
  if (attempt.expected === Infinity) member.slow += sign;
  else member.load += sign * Math.ceil(1000 * attempt.expected);
  if (sign === -1) tables.stirredActors.add(actor);
}
