// A generator task's items wait here for their one reader, which in turn lets the task go on.
import { RejectedError } from "../protocol/errors.js";
import type { Assignment } from "../protocol/frames.js";
import type { AttemptId, JobId, Millis } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import type { RequestOf, StreamItem } from "../protocol/requests.js";
import { reviveError } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { addHolder, setObjectState } from "../state/objects.js";
import type { Attempt, Holder, ObjectRecord, ObjectState, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { accountTether, itemId, pinnedByTether } from "../state/tethers.js";
import type { ItemStream } from "../state/tethers.js";
import { lookUp, orThrow, rejection, unknownObject } from "./callers.js";
import type { Caller } from "./callers.js";
import { cancelOne, cancelTree } from "./cancelling.js";
import { Describer } from "./content.js";
import { newFailure, observe } from "./failures.js";
import { stateFor } from "./objects.js";
import type { Outbox } from "./outbox.js";
import { letGo, newIn } from "./standing.js";
import { warnOnce } from "./warnings.js";

const LONG_PAUSE: Millis = 3000;

export function openStream(tables: Tables, { id, outputs, spec }: Task): void {
  const handle = outputs[0] as ObjectRecord;
  const window = spec.task.window as number;
  accountTether(
    tables,
    tables.streams.add({ kind: "stream", id, handle, window, read: 0, items: [], reader: null }),
    1,
  );
}

export function positionsOf(tables: Tables, { id }: Task): NonNullable<Assignment["positions"]> {
  const { read = 0, items = [], window = 0 } = tables.streams.get(id) ?? {};
  return { from: read + items.length, upTo: read + window };
}

function stateOfItem(tables: Tables, item: MessageOf<"yield">["item"]): ObjectState | string {
  if (item.kind === "inline") return stateFor(tables, item, null);
  const target = tables.objects.get(item.target);
  return target ? { kind: "alias", target, shortcut: target } : unknownObject(tables, item.target);
}

export function onYield(
  tables: Tables,
  { task, job }: Caller,
  { position, item }: MessageOf<"yield">,
  out: Outbox,
): void {
  const stream = task && tables.streams.get(task.id);
  if (!stream) return;
  const { from, upTo } = positionsOf(tables, task);
  // An earlier attempt has made this one.
  if (position < from) return;
  if (position > from || position >= upTo)
    return cancelOne(tables, task, " because an item of its stream was lost", false, out);
  const state = stateOfItem(tables, item);
  const object = newIn(tables, job, itemId(stream.id, position), null);
  const failed = (reason: string): ObjectState => ({
    kind: "failed",
    failure: newFailure(tables, job.id, rejection(reason)),
  });
  setObjectState(tables, object, typeof state === "string" ? failed(state) : state);
  object.attempt = task.tries.made + 1;
  object.pins++;
  stream.items.push(object);
  stream.yieldedAt = tables.now;
  tables.streams.touch(stream);
  if (stream.reader) tables.stirredStreams.add(stream);
}

function readerOf(tables: Tables, { reader }: ItemStream): Holder | undefined {
  if (!reader) return undefined;
  const job = tables.jobs.get(reader.holder as JobId);
  return job ? (job.phase === "running" ? job : undefined) : tables.attempts.get(reader.holder as AttemptId);
}

/** It is answered by `answerReaders`, with all that the step has brought. */
export function onNext(tables: Tables, { holder }: Caller, request: number, { id, from }: RequestOf<"next">): void {
  const [handle] = orThrow(lookUp(tables, [id])) as [ObjectRecord];
  const stream = tables.streams.get(id);
  if (!stream) {
    if (handle.state.kind !== "failed") throw new RejectedError(`Object ${id} is not a stream.`);
    observe(tables, handle.state.failure);
    throw reviveError(handle.state.failure.error);
  }
  if (from !== stream.read || readerOf(tables, stream)) {
    throw new RejectedError(
      `Stream ${id} has another reader, or had one that took ${stream.read} items. A stream is read once: ` +
        "to retry its reader, start the stream inside that task.",
    );
  }
  stream.reader = { holder: holder.id, request };
  tables.streams.touch(stream);
  tables.stirredStreams.add(stream);
}

function takeItems(tables: Tables, stream: ItemStream, holder: Holder, describer: Describer): StreamItem[] {
  stream.read += stream.items.length;
  return stream.items.splice(0).map((object) => {
    addHolder(tables, holder, object);
    object.pins--;
    const content = object.state.kind === "inline" ? describer.describe(object) : null;
    return [object.id, content?.kind === "inline" ? content : null];
  });
}

function answerReader(tables: Tables, stream: ItemStream, out: Outbox): void {
  const { reader, items, handle } = stream;
  if (!reader || (items.length === 0 && handle.state.kind === "pending")) return;
  const holder = readerOf(tables, stream);
  const { request } = reader;
  stream.reader = null;
  tables.streams.touch(stream);
  if (!holder) return;
  if (items.length === 0) {
    const failure = handle.state.kind === "failed" ? handle.state.failure : undefined;
    if (failure) observe(tables, failure);
    return out.answer(holder, { type: "response", request, response: null, error: failure?.error ?? null });
  }
  const describer = new Describer(null);
  const response = takeItems(tables, stream, holder, describer);
  out.answer(holder, { type: "response", request, response, error: null }, RECORD_WEIGHT + describer.weight);
  const state = tables.tasks.get(stream.id)?.state;
  if (state?.kind === "assigned") allow(tables, state.attempt, out);
}

/** Also for an attempt that pauses, since it cannot have heard what was said before it began. */
export function allow(tables: Tables, attempt: Attempt, out: Outbox): void {
  if (attempt.task.spec.task.window)
    out.answer(attempt, { type: "allowed", upTo: positionsOf(tables, attempt.task).upTo });
}

export function answerReaders(tables: Tables, out: Outbox): void {
  for (const stream of tables.stirredStreams) if (tables.streams.holds(stream)) answerReader(tables, stream, out);
  tables.stirredStreams.clear();
}

/** A reader that calls the actor from inside its loop would wait for ever, so it is told. */
export function warnOfPausedMethods(tables: Tables, out: Outbox): void {
  for (const { id, items, window, yieldedAt = tables.resumedAt } of tables.streams.values()) {
    const task = items.length >= window && tables.now - yieldedAt >= LONG_PAUSE ? tables.tasks.get(id) : undefined;
    const { actor, job, task: spec } = task?.spec ?? {};
    const concurrency = (actor && tables.tasks.get(actor.id)?.spec.task.concurrency) ?? 1;
    if (!actor || !job || task?.state.kind !== "assigned" || actor.calls.size <= concurrency * actor.members.length)
      continue;
    const text =
      `Calls are waiting behind the stream ${show(spec?.name)}, which is paused until it is read. ` +
      "Read or release it, or give its actor a higher concurrency.";
    warnOnce(tables, job, `stream ${spec?.name}`, () => text, out);
  }
}

/** Nothing can read it any more. */
export function closeStream(tables: Tables, stream: ItemStream, out: Outbox): void {
  const task = tables.tasks.get(stream.id);
  if (task && task.state.kind !== "finished") {
    cancelTree(tables, task, " because nothing reads its stream", false, out);
  }
  tables.streams.delete(stream);
  accountTether(tables, stream, -1);
  letGo(tables, pinnedByTether(stream), out);
}
