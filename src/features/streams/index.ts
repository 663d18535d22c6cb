// A generator task's items wait for their one reader, which in turn lets the task go on.
import type { Feature } from "../../handlers/feature.js";
import { allow, onNext, onYield, openStream, positionsOf } from "./items.js";
import { storedStream, StreamState, type StreamTables } from "./state.js";
import { releaseStreams, streamRules, warnOfPausedMethods } from "./unread.js";

export const streams: Feature<StreamState, StreamTables> = {
  name: "streams",
  needs: ["actors"],
  state: () => new StreamState(),
  tables: { streams: storedStream },
  messages: { yield: onYield },
  requests: { next: onNext },
  handles: streamRules,
  hooks: {
    taskAdded: openStream,
    taskMoved(tables, { id, spec, state }) {
      const stream = spec.task.window && state.kind === "finished" && tables.streams.get(id);
      if (stream) tables.dirtyStreams.add(stream);
    },
    assigning(tables, { task }, assignment) {
      if (task.spec.task.window) assignment.positions = positionsOf(tables, task);
    },
    reported(tables, attempt, { type }, out) {
      if (type === "blocked") allow(tables, attempt, out);
    },
    jobMoved(tables, job, stage) {
      if (stage === "finishing") releaseStreams(tables, job);
    },
    tick: warnOfPausedMethods,
  },
  *check(tables) {
    for (const { id, items, window } of tables.streams.values())
      if (items.length > window) yield `Stream ${id} is too far ahead.`;
  },
};
