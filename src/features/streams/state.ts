import type { StoredForm } from "../../handlers/feature.js";
import { outputId, type AttemptId, type JobId, type Millis, type ObjectId } from "../../protocol/ids.js";
import { pin } from "../../state/claims.js";
import { accountHandle } from "../../state/handles.js";
import { NONE } from "../../state/lists.js";
import type { HandleOwner, ObjectRecord } from "../../state/records.js";
import { need, Table } from "../../state/table.js";
import type { ActorTables } from "../actors/state.js";

export interface ItemStream extends HandleOwner {
  readonly kind: "stream";
  /** That of its task, whose output is the handle. */
  readonly id: ObjectId;

  readonly window: number;
  /** How many items its reader has fetched, and those that follow. */
  readonly read: number;
  readonly items: readonly ObjectRecord[];
  /** The running hash of all its items, which a retry must arrive at. */
  readonly hash: string;
  /** The request that waits for more. */
  readonly reader: { holder: JobId | AttemptId; request: number } | null;
  // derived
  /** When its last item came. */
  yieldedAt?: Millis;
}

export function itemId(stream: ObjectId, position: number): ObjectId {
  return outputId(stream, position + 1);
}

export class StreamState {
  readonly streams = new Table<ObjectId, ItemStream>();
  /** Those that may have something for their reader. */
  readonly dirtyStreams = new Set<ItemStream>();
}

export type StreamTables = ActorTables & StreamState;

export function newStream(handle: ObjectRecord, window: number): ItemStream {
  const unread = { read: 0, items: NONE, hash: "", reader: null };
  return { kind: "stream", id: handle.id, handle, detached: false, tasks: new Set(), window, ...unread };
}

type StoredStream = [window: number, read: number, unread: number, reader: ItemStream["reader"], hash?: string];

export const storedStream: StoredForm<StreamTables, ItemStream, StoredStream> = {
  store: (row) => [row.window, row.read, row.items.length, row.reader, row.hash],
  load(tables, id, [window, read, unread, reader, hash = ""]) {
    const items = Array.from({ length: unread }, (_, index) =>
      need(tables.objects, itemId(id, read + index), "object"),
    );
    const stream = { ...newStream(need(tables.objects, id, "object"), window), read, items, hash, reader };
    accountHandle(tables, tables.streams.restore(stream), 1);
    pin(items, 1);
    tables.dirtyStreams.add(stream);
  },
  pins: ({ items }) => items,
  ownsHandles: true,
};
