// The values that a task emits as it runs, for any number of readers, who may come late.
import type { Feature } from "../../handlers/feature.js";
import { expireFollowers, onFollow, wakeFollowers } from "./following.js";
import { dropUnreachable, onEmit } from "./keeping.js";
import { EmitState, type EmitTables } from "./state.js";
import { orderChunks, storedChunk, storedEmitter, storedFollower } from "./stored.js";

export const emits: Feature<EmitState, EmitTables> = {
  name: "emits",
  needs: [],
  state: () => new EmitState(),
  tables: { emitters: storedEmitter, emitted: storedChunk, followers: storedFollower },
  messages: { emit: onEmit },
  requests: { follow: onFollow },
  hooks: {
    taskMoved(tables, { id, state }) {
      if (tables.followersOf.size > 0 && state.kind === "finished") wakeFollowers(tables, id);
    },
    tick(tables) {
      dropUnreachable(tables);
      expireFollowers(tables);
    },
  },
  dueAt: ({ dueFollowers, now }) => (dueFollowers.size > 0 ? now : Infinity),
  load: orderChunks,
  *check({ emitters }) {
    for (const { id, next, chunks } of emitters.values()) {
      const last = chunks.peekBack();
      if (last && last.first + last.values.length !== next) yield `The values of task ${id} have a gap.`;
    }
  },
};
