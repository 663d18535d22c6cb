// Keeps what tasks emit, within a bound for each and a bound for all. The oldest values go first.
import Denque from "denque";
import type { Caller } from "../../handlers/callers.js";
import type { TaskId } from "../../protocol/ids.js";
import type { MessageOf } from "../../protocol/messages.js";
import { KIB, MIB } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { budgetOf } from "../../state/credit.js";
import { wakeFollowers } from "./following.js";
import type { Chunk, Emitter, EmitTables } from "./state.js";

const MOST_OF_A_TASK = 8 * MIB;
/** The last chunk is written again with each commit that adds to it. */
const CHUNK_SIZE = 4 * KIB;
/** What a value takes beside its bytes. */
const OVERHEAD = 64;

export function newEmitter(fields: Omit<Emitter, "chunks" | "bytes">): Emitter {
  return { ...fields, chunks: new Denque(), bytes: 0 };
}

export function newChunk(emitter: Emitter, first: number, values: readonly Uint8Array[]): Chunk {
  return { id: `${emitter.id}/${first}`, emitter, first, values, bytes: 0 };
}

function account({ emitTotals }: EmitTables, chunk: Chunk, bytes: number): void {
  for (const each of [chunk, chunk.emitter, emitTotals]) each.bytes += bytes;
}

export function appendChunk(tables: EmitTables, chunk: Chunk): void {
  chunk.emitter.chunks.push(chunk);
  account(
    tables,
    chunk,
    chunk.values.reduce((sum, { length }) => sum + OVERHEAD + length, RECORD_WEIGHT),
  );
}

function shrink(tables: EmitTables, emitter: Emitter, most: number): void {
  while (emitter.bytes > most) {
    const chunk = emitter.chunks.shift() as Chunk;
    tables.emitted.delete(chunk);
    account(tables, chunk, -chunk.bytes);
  }
}

export function onEmit(tables: EmitTables, { holder }: Caller, { bytes }: MessageOf<"emit">): void {
  if (holder.kind !== "attempt") return;
  const { id, spec } = holder.task;
  const emitter = tables.emitters.edit(
    tables.emitters.get(id) ?? tables.emitters.add(newEmitter({ id, attempt: holder.id, start: 0, next: 0 })),
  );
  // A workflow's next attempt does not repeat its steps.
  if (emitter.attempt !== holder.id && !spec.task.isWorkflow) {
    shrink(tables, emitter, 0);
    emitter.start = emitter.next;
  }
  emitter.attempt = holder.id;
  const last = emitter.chunks.peekBack();
  if (last && last.bytes < CHUNK_SIZE) {
    tables.emitted.edit(last).values = last.values.concat([bytes]);
    account(tables, last, OVERHEAD + bytes.length);
  } else {
    appendChunk(tables, tables.emitted.add(newChunk(emitter, emitter.next, [bytes])));
  }
  emitter.next++;
  shrink(tables, emitter, MOST_OF_A_TASK);
  wakeFollowers(tables, id);
}

export function boundEmitted(tables: EmitTables): void {
  const isOver = (): boolean => tables.emitTotals.bytes > budgetOf(tables, "emitted");
  // A load leaves the chunks in no order, so it is the emitter's oldest that goes.
  while (isOver())
    for (const { emitter } of tables.emitted.values()) {
      if (!isOver()) return;
      shrink(tables, emitter, emitter.bytes - 1);
    }
}

export function dropUnreachable(tables: EmitTables): void {
  const isGone = (id: TaskId): boolean => !tables.objects.has(id) && !tables.tasks.has(id);
  for (const emitter of tables.emitters.values()) {
    if (!isGone(emitter.id)) continue;
    shrink(tables, emitter, 0);
    tables.emitters.delete(emitter);
  }
}
