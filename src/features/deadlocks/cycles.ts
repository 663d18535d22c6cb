// Finds actors' calls that wait for each other in a cycle, and fails one so that the rest can unwind.
import { failTask } from "../../handlers/dependencies.js";
import { newFailure } from "../../handlers/failures.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Millis } from "../../protocol/ids.js";
import { WAITS_INTERVAL, type MessageOf } from "../../protocol/messages.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import { show } from "../../protocol/units.js";
import { canonical, isSettled, producerOf } from "../../state/objects.js";
import type { Attempt, ObjectRecord, Task } from "../../state/records.js";
import { firstCallOf } from "../actors/call-queues.js";
import { actorOf, type Member } from "../actors/state.js";
import type { DeadlockTables, Waits } from "./state.js";

/** A search stops here, so that a wait on a large graph costs no more. */
const SEARCHED = 1000;
const SHOWN = 8;

/** The tasks of which one must move before this one can. Undefined if it can move by itself. */
type Blockers = Task[] | undefined;

/** A report stands until the next one is overdue. */
function stands({ now }: DeadlockTables, at: Millis): boolean {
  return now - at < 3 * WAITS_INTERVAL;
}

function waitsOf(tables: DeadlockTables, member: Member | undefined): Waits | null {
  const waits = member && tables.waits.get(member);
  return waits && stands(tables, waits.at) ? waits : null;
}

function producersOf(tables: DeadlockTables, objects: Iterable<ObjectRecord | undefined>): Blockers {
  const pending = new Set([...objects].flatMap((object) => (object ? canonical(object) : [])));
  const producers: Task[] = [];
  for (const object of pending) {
    if (pending.size > SEARCHED) return undefined;
    if (isSettled(object)) continue;
    if (object.state.kind === "list") for (const member of object.state.members) pending.add(canonical(member));
    else producers.push(producerOf(tables, object) as Task);
  }
  return producers.length > 0 && producers.every(Boolean) ? producers : undefined;
}

/** For a call that has not begun: the calls that keep every turn of its actor. */
function occupantsOf(tables: DeadlockTables, members: readonly Member[]): Blockers {
  const occupants = members.flatMap((member) => {
    const waits = waitsOf(tables, member);
    return waits?.isFull ? [...waits.awaited.keys()].map((id) => tables.attempts.get(id)?.task) : [undefined];
  });
  return occupants.length > 0 && occupants.every(Boolean) ? (occupants as Task[]) : undefined;
}

function awaitedBy(tables: DeadlockTables, attempt: Attempt): Blockers | null {
  const member = tables.members.get(attempt.host?.member ?? attempt.task.id)?.member;
  const ids = waitsOf(tables, member)?.awaited.get(attempt.id);
  return ids
    ? producersOf(
        tables,
        ids.map((id) => tables.objects.get(id)),
      )
    : null;
}

function blockersOf(tables: DeadlockTables, task: Task): Blockers {
  const { state } = task;
  if (state.kind === "waiting") return producersOf(tables, task.inputs);
  if (state.kind === "queued") {
    const first = actorOf(task)?.isPool ? undefined : firstCallOf(task);
    return first?.state.kind === "waiting" ? [first] : occupantsOf(tables, actorOf(task)?.members ?? []);
  }
  if (state.kind !== "assigned") return undefined;
  const { attempt } = state;
  if (attempt.phase === "blocked" && stands(tables, tables.quietAt.get(attempt) ?? 0))
    return producersOf(
      tables,
      Array.from(attempt.watches ?? [], ({ object }) => object),
    );
  const awaited = awaitedBy(tables, attempt);
  const host = attempt.host && tables.members.get(attempt.host.member);
  return awaited !== null ? awaited : host ? occupantsOf(tables, [host.member]) : undefined;
}

/** A cycle that `start` leads to, if nothing that it leads to can move. Code may race its waits, so one that can is enough. */
function findCycle(tables: DeadlockTables, start: Task): Task[] | undefined {
  const edges = new Map<Task, Task[]>([[start, []]]);
  for (const task of edges.keys()) {
    const blockers = blockersOf(tables, task);
    if (!blockers || edges.size > SEARCHED) return undefined;
    edges.set(task, blockers);
    for (const blocker of blockers) if (!edges.has(blocker)) edges.set(blocker, []);
  }
  const path: Task[] = [];
  let task = start;
  for (; !path.includes(task); task = edges.get(task)?.[0] as Task) path.push(task);
  return path.slice(path.indexOf(task));
}

function hasBegun(tables: DeadlockTables, { state, spec }: Task): boolean {
  return !spec.task.method || (state.kind === "assigned" && awaitedBy(tables, state.attempt) !== null);
}

function describe(cycle: Task[]): string {
  const nameOf = ({ spec }: Task): string =>
    spec.task.life ? `the start of ${show(spec.task.name)}` : show(spec.task.name);
  const names = cycle.map(nameOf);
  const shown = names.length > SHOWN ? [...names.slice(0, SHOWN - 1), `${names.length - SHOWN + 1} more`] : names;
  return `${names[0]} waits for ${[...shown.slice(1), names[0]].join(", which waits for ")}`;
}

function breakCycle(tables: DeadlockTables, cycle: Task[], out: StepOutput): void {
  // Best is a call that has done nothing yet.
  const victim = cycle.find((task) => !hasBegun(tables, task)) ?? cycle.find(({ spec }) => !spec.task.life);
  if (!victim) return;
  const message =
    `${subjectOf(victim.spec.task)} is in a deadlock: ${describe(cycle)}. An actor takes no further call while its ` +
    `own wait in get(). Return the ref instead of calling get(), or raise the actor's "concurrency".`;
  const { state, spec } = victim;
  if (state.kind === "assigned")
    out.order(state.attempt.node, { type: "stop", attempt: state.attempt.id, force: false });
  failTask(tables, victim, newFailure(tables, spec.job.id, { code: "REJECTED", message }), out);
}

export function onWaits(
  tables: DeadlockTables,
  life: Attempt,
  { calls, isFull }: MessageOf<"waits">,
  out: StepOutput,
): void {
  const member = tables.members.get(life.task.id)?.member;
  if (!member) return;
  tables.waits.set(member, { at: tables.now, isFull, awaited: new Map(calls.map(({ id, awaited }) => [id, awaited])) });
  for (const { id } of calls) {
    const task = tables.attempts.get(id)?.task;
    const cycle = task && findCycle(tables, task);
    if (cycle) return breakCycle(tables, cycle, out);
  }
}
