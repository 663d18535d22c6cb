// Of calls with the same `debounce` key that follow each other closely, only the last runs.
import type { Feature } from "../../handlers/feature.js";
import { onTaskAdded, onTaskMoved, takePlace } from "./replacing.js";
import { DebounceState, type DebounceTables } from "./state.js";

export const debounce: Feature<DebounceState, DebounceTables> = {
  name: "debounce",
  needs: [],
  state: () => new DebounceState(),
  tables: {},
  hooks: { taskAdded: onTaskAdded, taskMoved: onTaskMoved },
  dueAt: ({ replaced, now }) => (replaced.size > 0 ? now : Infinity),
  load(tables) {
    const calls = [...tables.tasks.values()].filter(({ terms }) => terms?.debounce);
    for (const task of calls.sort((a, b) => a.serial - b.serial)) takePlace(tables, task);
  },
  *check({ debouncing }) {
    for (const { id, state } of debouncing.values())
      if (state.kind !== "delayed") yield `Task ${id} could be replaced, though it is ${state.kind}.`;
  },
};
