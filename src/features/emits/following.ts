// Gives each reader the values past its cursor.
import { lookUp, orThrow, rejection, unknownObject, type Caller } from "../../handlers/callers.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { CURSOR_PATTERN, type EmitPage } from "../../protocol/emits.js";
import type { Millis, TaskId } from "../../protocol/ids.js";
import type { RequestOf } from "../../protocol/requests.js";
import { KIB } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { NONE } from "../../state/lists.js";
import { creatorOf, listeningHolder } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import type { Emitter, EmitTables, Follower } from "./state.js";

const PAGE_SIZE = 128 * KIB;
/** Then it is answered with nothing, since its reader may have left. */
const LONGEST_WAIT: Millis = 30_000;

/** A call that has emitted nothing, and has another's result, stands for that one. */
function sourceOf({ emitters }: EmitTables, object: ObjectRecord): TaskId {
  let at = object;
  while (at.state.kind === "alias" && !(at.creator && emitters.has(at.creator))) at = at.state.target;
  return creatorOf(at) ?? at.id;
}

function valuesFrom({ chunks }: Emitter, from: number): Uint8Array[] {
  let at = chunks.length - 1;
  while (at > 0 && (chunks.peekAt(at)?.first ?? 0) > from) at--;
  const values: Uint8Array[] = [];
  for (let chunk, size = 0; size < PAGE_SIZE && (chunk = chunks.peekAt(at++)); size += chunk.bytes)
    values.push(...chunk.values.slice(Math.max(0, from - chunk.first)));
  return values;
}

export function pageOf(tables: EmitTables, object: ObjectRecord, after: string | null): EmitPage {
  const task = sourceOf(tables, object);
  const hasEnded = (tables.tasks.get(task)?.state.kind ?? "finished") === "finished";
  const emitter = tables.emitters.get(task);
  if (!emitter) return { task, from: 0, values: [], restarted: false, missed: 0, isLast: hasEnded };
  const { start, next, chunks } = emitter;
  const [, source, count] = CURSOR_PATTERN.exec(after ?? "") ?? [];
  const goesOn = source === task && Number(count) > start && Number(count) <= next;
  const wanted = goesOn ? Number(count) : start;
  const from = Math.max(wanted, chunks.peekFront()?.first ?? next);
  const values = valuesFrom(emitter, from);
  const isLast = hasEnded && from + values.length === next;
  return { task, from, values, restarted: after !== null && !goesOn, missed: from - wanted, isLast };
}

export function wakeFollowers({ followersOf, dueFollowers }: EmitTables, task: TaskId): void {
  for (const follower of followersOf.get(task) ?? NONE) dueFollowers.add(follower);
}

/** It is answered by `answerFollowers`, with all that the step has brought. */
export function onFollow(
  tables: EmitTables,
  { holder }: Caller,
  { id, after }: RequestOf<"follow">,
  _: StepOutput,
  request: number,
): undefined {
  orThrow(lookUp(tables, [id]));
  const row = { id: tables.mint(), holder: holder.id, request, object: id, after, since: tables.now, task: null };
  tables.dueFollowers.add(tables.followers.add(row));
}

function setAwaited({ followersOf }: EmitTables, follower: Follower, task: TaskId | null): void {
  const others = follower.task && followersOf.get(follower.task);
  if (others && others.delete(follower) && others.size === 0) followersOf.delete(follower.task as TaskId);
  follower.task = task;
  if (task) followersOf.set(task, (followersOf.get(task) ?? new Set()).add(follower));
}

function answer(tables: EmitTables, follower: Follower, out: StepOutput): void {
  const { request, after, since } = follower;
  const [holder, object] = [listeningHolder(tables, follower.holder), tables.objects.get(follower.object)];
  const page = object ? pageOf(tables, object, after) : null;
  const goesOnWaiting = holder && page?.values.length === 0 && !page.isLast && tables.now - since < LONGEST_WAIT;
  setAwaited(tables, follower, goesOnWaiting ? page.task : null);
  if (goesOnWaiting) return;
  tables.followers.delete(follower);
  const error = object ? null : rejection(unknownObject(tables, follower.object));
  const weight = page?.values.reduce((sum, { length }) => sum + length, RECORD_WEIGHT);
  if (holder) out.answer(holder, { type: "response", request, response: page, error }, weight);
}

export function answerFollowers(tables: EmitTables, out: StepOutput, spend: () => boolean): void {
  for (const follower of tables.dueFollowers) {
    if (!spend()) return;
    tables.dueFollowers.delete(follower);
    answer(tables, follower, out);
  }
}

export function expireFollowers(tables: EmitTables): void {
  for (const follower of tables.followers.values())
    if (tables.now - follower.since >= LONGEST_WAIT || !listeningHolder(tables, follower.holder))
      tables.dueFollowers.add(follower);
}
