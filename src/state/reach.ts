// What objects refer to, and the work that is still to make it.
import { rulesOf } from "./handles.js";
import { NONE } from "./lists.js";
import { namedBy, producerOf } from "./objects.js";
import type { ObjectRecord, Task } from "./records.js";
import type { Tables } from "./tables.js";

/** The unfinished tasks that a pending object waits for. For an actor that is its life, and the calls that it has. */
function makersOf(tables: Tables, object: ObjectRecord): readonly Task[] {
  if (object.state.kind !== "pending") return NONE;
  const owner = tables.handles.get(object.id);
  const makers = owner && rulesOf(tables, owner).makers?.(tables, owner);
  if (makers) return makers;
  const task = producerOf(tables, object);
  return task ? [task] : NONE;
}

export function neededBy({ inputs, refs, spec, state }: Task): ObjectRecord[] {
  const held = (state.kind === "assigned" && state.attempt.held) || NONE;
  return [...inputs, ...refs, ...held, ...(spec.callee ? [spec.callee.handle] : NONE)];
}

/** All that the objects refer to, at any depth, with the tasks that are to make it and all that those need. */
export function reachFrom(
  tables: Tables,
  roots: Iterable<ObjectRecord>,
  follows: (task: Task) => boolean = () => true,
): { objects: Set<ObjectRecord>; tasks: Set<Task> } {
  const objects = new Set(roots);
  const tasks = new Set<Task>();
  for (const object of objects) {
    for (const named of namedBy(object.state)) objects.add(named);
    for (const task of makersOf(tables, object)) {
      if (tasks.has(task) || !follows(task)) continue;
      tasks.add(task);
      for (const need of neededBy(task)) objects.add(need);
    }
  }
  return { objects, tasks };
}
