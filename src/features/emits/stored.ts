import type { StoredForm } from "../../handlers/feature.js";
import type { AttemptId, ObjectId, TaskId } from "../../protocol/ids.js";
import { need } from "../../state/table.js";
import { appendChunk, newChunk, newEmitter } from "./keeping.js";
import type { Chunk, Emitter, EmitTables, Follower } from "./state.js";

export const storedEmitter: StoredForm<EmitTables, Emitter, [attempt: AttemptId, start: number, next: number]> = {
  store: ({ attempt, start, next }) => [attempt, start, next],
  load: (tables, id, [attempt, start, next]) => void tables.emitters.restore(newEmitter({ id, attempt, start, next })),
};

export const storedChunk: StoredForm<EmitTables, Chunk, [task: TaskId, first: number, values: Chunk["values"]]> = {
  store: ({ emitter, first, values }) => [emitter.id, first, values],
  load: (tables, _, [task, first, values]) =>
    void tables.emitted.restore(newChunk(need(tables.emitters, task, "emitter"), first, values)),
};

export function orderChunks(tables: EmitTables): void {
  for (const chunk of [...tables.emitted.values()].sort((a, b) => a.first - b.first)) appendChunk(tables, chunk);
}

type StoredFollower = [holder: Follower["holder"], request: number, object: ObjectId, after: string | null];

export const storedFollower: StoredForm<EmitTables, Follower, StoredFollower> = {
  store: ({ holder, request, object, after }) => [holder, request, object, after],
  load: (tables, id, [holder, request, object, after]) =>
    void tables.dueFollowers.add(
      tables.followers.restore({ id, holder, request, object, after, since: -Infinity, task: null }),
    ),
};
