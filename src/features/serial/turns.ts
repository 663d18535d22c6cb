// A call keeps its turn through its retries, and until its last attempt has stopped.
import Denque from "denque";
import { rejection } from "../../handlers/callers.js";
import { failTask } from "../../handlers/dependencies.js";
import { newFailure } from "../../handlers/failures.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import { show } from "../../protocol/units.js";
import { nodesNear } from "../../scheduler/locality.js";
import type { Task } from "../../state/records.js";
import { hold, isHeldBack, makeReady } from "../../state/tasks.js";
import { serialBlocker, serialQueueId, type SerialTables } from "./state.js";

export function hasLeft({ attempts }: SerialTables, { state }: Task): boolean {
  return state.kind === "finished" && !(state.stopping && attempts.holds(state.stopping));
}

/** A job that waits for admission takes no turn, or the jobs that it waits for could never end. */
function joinQueue(tables: SerialTables, task: Task): void {
  const id = serialQueueId(task);
  if (id === undefined || !task.spec.job.isAdmitted) return;
  const queue = tables.serialQueues.get(id);
  if (queue) queue.push(task);
  else tables.serialQueues.set(id, new Denque([task]));
}

/** In the order in which they came, or in which their jobs were admitted if that was later. */
export function joinQueues(tables: SerialTables, tasks: Iterable<Task>): void {
  const cameAt = ({ serial, spec }: Task): number => Math.max(serial, spec.job.admissionSerial);
  const calls = [...tasks].filter((task) => task.terms?.serial && !hasLeft(tables, task));
  for (const task of calls.sort((a, b) => cameAt(a) - cameAt(b) || a.serial - b.serial)) joinQueue(tables, task);
}

function* refuse(tables: SerialTables, task: Task, ancestor: Task, out: StepOutput): Generator<void> {
  if (task.state.kind === "finished") return;
  const error = rejection(
    `${subjectOf(task.spec.task)} has the serial ${show(task.terms?.serial)} of its own caller ${show(ancestor.spec.task.name)}, ` +
      "so each could wait for the other. Leave the option out, since the caller has the turn, or use submit() to run it afterwards.",
  );
  yield failTask(tables, task, newFailure(tables, task.spec.job.id, error), out);
}

export function onTaskAdded(tables: SerialTables, task: Task, _parts: unknown, out: StepOutput): void {
  const serial = task.terms?.serial;
  if (serial === undefined) return;
  joinQueue(tables, task);
  let above = task.parent;
  while (above && (above.terms?.serial !== serial || above.state.kind === "finished")) above = above.parent;
  if (above) tables.cascades.add(task.spec.job.id, refuse(tables, task, above, out));
}

export function holdForTurn(tables: SerialTables, task: Task): boolean {
  if (!task.terms || !serialBlocker(tables, task)) return false;
  tables.heldForTurn.add(task);
  return hold(task);
}

/** Call when a task has ended, or its last attempt has. */
export function leaveQueue(tables: SerialTables, task: Task): void {
  const id = serialQueueId(task) as string;
  const queue = tables.serialQueues.get(id);
  if (queue?.peekFront() !== task) return;
  let next: Task | undefined;
  do queue.shift();
  while ((next = queue.peekFront()) && hasLeft(tables, next));
  if (next) tables.serialTurns.add(next);
  else tables.serialQueues.delete(id);
}

export function giveTurns(tables: SerialTables, _: StepOutput, spend: () => boolean): void {
  for (const task of tables.serialTurns) {
    if (!spend()) return;
    tables.serialTurns.delete(task);
    if (tables.heldForTurn.delete(task) && isHeldBack(task)) makeReady(tables, task, nodesNear(tables, task));
  }
}
