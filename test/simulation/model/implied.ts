// The rows that the store leaves out, worked out from those that stand for them and apart from the loader.
import { outputIds } from "../../../src/protocol/ids.js";
import { rowIn } from "./packed.js";

const rowsOf = (store, table) => [...store.rows.get(table).values()].map(rowIn);

export function listedAttempts(store) {
  const attempts = new Map();
  for (const [node, frame, allocation, host, ids, tasks] of rowsOf(store, "attemptLists"))
    ids.forEach((id, i) => attempts.set(id, [tasks[i], node, frame, allocation, "sent", null, host, null, false]));
  return attempts;
}

/** Gives a function from an object's id to its row, if it has none of its own. */
export function impliedOutputs(store) {
  const watches = new Map();
  for (const [, wantsValue, ids] of rowsOf(store, "watchLists"))
    for (const id of ids) watches.set(id, [[true, wantsValue]]);
  return (id) => {
    const [task] = id.split(":");
    const [spec, , parent, , , , , state] = store.row("tasks", task) ?? [];
    if (parent !== null || state === "finished") return undefined;
    const [job, { returns }] = store.row("specs", spec);
    if (id !== task && !outputIds(task, returns).includes(id)) return undefined;
    return [job, id === task || task, ["pending"], 0, [true], watches.get(id) ?? [], 0, null];
  };
}
