// A task that returns a ref to its own next turn must not leave a row for each turn.
import { account, isHeld, removeObject, setObjectState } from "../state/objects.js";
import type { ObjectRecord, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { adopt, removeTask } from "../state/tasks.js";

/** More would make a step long, and a row for so many tasks is no leak. */
const MOST_CHILDREN = 64;

/** Hands a finished task's children to its finished parent, from which a cancel reaches them as before. */
function skipTask(tables: Tables, task: Task | undefined): void {
  const parent = task?.parent;
  if (task?.state.kind !== "finished" || task.state.stopping || parent?.state.kind !== "finished") return;
  if (task.spec.task.returns > 1 || task.cancelling || task.serial < (parent.cancelling?.below ?? 0)) return;
  if (!task.children?.size || task.children.size > MOST_CHILDREN) return;
  for (const child of task.children) {
    const row = tables.tasks.edit(child);
    adopt(parent, row);
    row.outlives ||= task.outlives;
  }
  task.children = null;
  removeTask(tables, task);
}

/** If all that holds this alias is another alias, that one takes its place. */
export function skipAlias(tables: Tables, object: ObjectRecord): void {
  const { state, referrer, waiters, pins } = object;
  if (state.kind !== "alias" || referrer?.state.kind !== "alias" || referrer.state.target !== object) return;
  // A repeated keyed call finds the first one's task through its alias.
  if (pins > 1 || waiters || isHeld({ ...object, pins: 0 }) || (referrer.keyed && referrer.attempt === 0)) return;
  setObjectState(tables, referrer, { ...state });
  // Its state stays, since other aliases may have it as their shortcut.
  account(tables, object, -1);
  tables.aliases.deleteAt(object.id);
  removeObject(tables, object);
  skipTask(tables, tables.tasks.get(object.id));
}
