import type TinyQueue from "tinyqueue";
import { outputId, type ObjectId, type TaskId } from "../../protocol/ids.js";
import { pin } from "../../state/claims.js";
import { accountHandle } from "../../state/handles.js";
import type { Attempt, HandleOwner, ObjectRecord, Task } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** The one life of an actor, or one of a pool's. */
export interface Member {
  /** That of its life's task. */
  readonly id: TaskId;
  readonly snapshot: ObjectRecord | null;
  // derived
  /** The calls that its node has. */
  readonly calls: Set<Attempt>;
  /** The expected time of the short ones, in whole microseconds, and how many others there are. */
  load: number;
  slow: number;
}

/** One caller's calls that no node has, oldest first. One that has ended is skipped when it comes up. */
export interface CallQueue {
  readonly caller: string;
  readonly calls: TinyQueue<Task>;
}

export interface Actor extends HandleOwner {
  readonly kind: "actor";
  /** Pending while the actor lives. Then it has the error with which calls fail. */
  readonly handle: ObjectRecord;
  readonly className: string;
  /** As `nameId` makes it. */
  readonly name: string | null;

  readonly isPool: boolean;
  readonly members: readonly Member[];
  // derived
  /** It was ended on purpose, so its calls' failures are no news. False after a load. */
  wasKilled: boolean;
  readonly callQueues: Map<string, CallQueue>;
  /** The queues whose first call may be able to go, in the order of their turns. */
  readonly open: Set<CallQueue>;
}

export class ActorState {
  readonly actors = new Table<ObjectId, Actor>();
  /** Live ones, by `nameId`. */
  readonly actorsByName = new Map<string, Actor>();
  /** By the task that is their life. */
  readonly members = new Map<TaskId, { actor: Actor; member: Member }>();
  /** Actors that may be able to take a call, and the kernel's `offered` when they were last looked at. */
  readonly dirtyActors = new Set<Actor>();
  offeredAtDispatch = 0;
}

export type ActorTables = Tables & ActorState;

type ActorFields = Pick<Actor, "handle" | "className" | "name" | "detached" | "isPool">;

export function newActor(stored: ActorFields, snapshots: (ObjectRecord | null)[]): Actor {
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
    tasks: new Set(),
    callQueues: new Map(),
    open: new Set(),
  };
}

/** The actor that the task is a call of. */
export function actorOf({ spec }: Task): Actor | undefined {
  return spec.callee as Actor | undefined;
}

export function snapshotsOf({ members }: Actor): ObjectRecord[] {
  return members.flatMap(({ snapshot }) => snapshot ?? []);
}

export function isAlive({ handle }: Actor): boolean {
  return handle.state.kind === "pending";
}

/** Enters a new or a loaded actor in the indexes. */
export function indexActor(tables: ActorTables, actor: Actor): void {
  accountHandle(tables, actor, 1);
  pin(snapshotsOf(actor), 1);
  for (const member of actor.members) tables.members.set(member.id, { actor, member });
}

export function removeActor(tables: ActorTables, actor: Actor): void {
  tables.actors.delete(actor);
  accountHandle(tables, actor, -1);
  pin(snapshotsOf(actor), -1);
  for (const { id } of actor.members) tables.members.delete(id);
}

/** The attempt that takes the member's calls now. */
export function servingLife(tables: ActorTables, { id }: Member): Attempt | undefined {
  const state = tables.tasks.get(id)?.state;
  return state?.kind === "assigned" && state.attempt.phase === "serving" ? state.attempt : undefined;
}

/** Enters (1) or withdraws (-1) a call's attempt with the member that it went to. */
export function accountCall(tables: ActorTables, attempt: Attempt, sign: 1 | -1): void {
  const found = attempt.host && tables.members.get(attempt.host.member);
  if (!found) return;
  const { actor, member } = found;
  member.calls[sign === 1 ? "add" : "delete"](attempt);
  if (attempt.expected === Infinity) member.slow += sign;
  else member.load += sign * Math.ceil(1000 * attempt.expected);
  if (sign === -1) tables.dirtyActors.add(actor);
}
