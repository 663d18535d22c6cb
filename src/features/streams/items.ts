// Takes a stream's items from its task, and gives them to its reader.
import { lookUp, orThrow, rejection, unknownObject, type Caller } from "../../handlers/callers.js";
import { cancelOne } from "../../handlers/cancelling.js";
import { Describer } from "../../handlers/content.js";
import { newFailure, observe } from "../../handlers/failures.js";
import { stateFor } from "../../handlers/objects.js";
import { newIn } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Assignment } from "../../protocol/frames.js";
import type { MessageOf } from "../../protocol/messages.js";
import type { RequestOf, StreamItem } from "../../protocol/requests.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { accountHandle } from "../../state/handles.js";
import { NONE } from "../../state/lists.js";
import { addHolder, aliasOf, listeningHolder, setObjectState } from "../../state/objects.js";
import type { Attempt, Holder, ObjectRecord, ObjectState, Task } from "../../state/records.js";
import { itemId, newStream, type ItemStream, type StreamTables } from "./state.js";

export function openStream(tables: StreamTables, { outputs, spec }: Task): void {
  const { window } = spec.task;
  if (window) accountHandle(tables, tables.streams.add(newStream(outputs[0] as ObjectRecord, window)), 1);
}

export function positionsOf(tables: StreamTables, { id }: Task): NonNullable<Assignment["positions"]> {
  const { read = 0, items = [], window = 0, hash = "" } = tables.streams.get(id) ?? {};
  return { from: read + items.length, upTo: read + window, hash };
}

function stateOfItem(tables: StreamTables, item: MessageOf<"yield">["item"]): ObjectState | string {
  if (item.kind === "inline") return stateFor(tables, item, null);
  const target = tables.objects.get(item.target);
  return target ? aliasOf(target) : unknownObject(tables, item.target);
}

export function onYield(
  tables: StreamTables,
  { task, job }: Caller,
  { position, item, hash = "" }: MessageOf<"yield">,
  out: StepOutput,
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
  const row = tables.streams.edit(stream);
  row.items = row.items.concat(object);
  row.hash = hash;
  row.yieldedAt = tables.now;
  if (stream.reader) tables.dirtyStreams.add(stream);
}

function readerOf(tables: StreamTables, { reader }: ItemStream): Holder | undefined {
  return reader ? listeningHolder(tables, reader.holder) : undefined;
}

/** It is answered by `answerReaders`, with all that the step has brought. */
export function onNext(
  tables: StreamTables,
  { holder }: Caller,
  { id, from }: RequestOf<"next">,
  _: StepOutput,
  request: number,
): undefined {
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
  tables.streams.edit(stream).reader = { holder: holder.id, request };
  tables.dirtyStreams.add(stream);
}

function takeItems(tables: StreamTables, stream: ItemStream, holder: Holder, describer: Describer): StreamItem[] {
  const { items, read } = stream;
  Object.assign(tables.streams.edit(stream), { read: read + items.length, items: NONE });
  return items.map((object) => {
    addHolder(tables, holder, object);
    object.pins--;
    const content = object.state.kind === "inline" ? describer.describe(object) : null;
    return [object.id, content?.kind === "inline" ? content : null];
  });
}

function answerReader(tables: StreamTables, stream: ItemStream, out: StepOutput): void {
  const { reader, items, handle } = stream;
  if (!reader || (items.length === 0 && handle.state.kind === "pending")) return;
  const holder = readerOf(tables, stream);
  const { request } = reader;
  tables.streams.edit(stream).reader = null;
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
export function allow(tables: StreamTables, attempt: Attempt, out: StepOutput): void {
  if (attempt.task.spec.task.window)
    out.answer(attempt, { type: "allowed", upTo: positionsOf(tables, attempt.task).upTo });
}

export function answerReaders(tables: StreamTables, out: StepOutput): void {
  if (tables.dirtyStreams.size === 0) return;
  for (const stream of tables.dirtyStreams) if (tables.streams.holds(stream)) answerReader(tables, stream, out);
  tables.dirtyStreams.clear();
}
