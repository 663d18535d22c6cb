// Calls with the same `serial` run one at a time, in the order in which they came.
import type { Feature } from "../../handlers/feature.js";
import type { Task } from "../../state/records.js";
import { serialBlocker, SerialState, type SerialTables } from "./state.js";
import { hasLeft, holdForTurn, joinQueues, leaveQueue, onTaskAdded } from "./turns.js";

export const serial: Feature<SerialState, SerialTables> = {
  name: "serial",
  needs: [],
  state: () => new SerialState(),
  tables: {},
  hooks: {
    taskAdded: onTaskAdded,
    takeReady: holdForTurn,
    jobMoved(tables, job, stage) {
      if (stage === "admitted") joinQueues(tables, job.tasks);
    },
    taskMoved(tables, task) {
      if (task.terms?.serial && hasLeft(tables, task)) leaveQueue(tables, task);
    },
    accountAttempt(tables, { task }, sign) {
      if (task.terms?.serial && sign === -1 && task.state.kind === "finished") leaveQueue(tables, task);
    },
    // Its node stops it when cut off, before its retry can start elsewhere.
    assigning(_, { task }, assignment) {
      if (task.terms?.serial) assignment.charged = { targets: [], isPaced: false, isLimited: true };
    },
    isLimited: (_, { task }) => !!task.terms?.serial,
  },
  dueAt: ({ serialTurns, now }) => (serialTurns.size > 0 ? now : Infinity),
  load: (tables) => joinQueues(tables, tables.tasks.values()),
  *check(tables) {
    for (const { task } of tables.attempts.values())
      if (serialBlocker(tables, task)) yield `Task ${task.id} runs out of its turn.`;
    for (const [id, queue] of tables.serialQueues)
      if (hasLeft(tables, queue.peekFront() as Task)) yield `The turn of ${id} is with a task that has ended.`;
  },
};
