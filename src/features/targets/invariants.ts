import { Counter, differs, type Breaches } from "../../state/invariants/counting.js";
import { NONE } from "../../state/lists.js";
import type { TargetTables } from "./state.js";
import { isListed } from "./tree.js";

export function* checkCharges(tables: TargetTables): Breaches {
  const { targets, charged } = tables.targetIndex;
  const used = new Map<string, Counter<string>>();
  const starting = new Counter<string>();
  for (const attempt of tables.attempts.values()) {
    const { id, task, charge } = attempt;
    if (!charge !== !task.spec.task.targeting || !charge === charged.has(attempt))
      yield `Attempt ${id} is not charged to its targets.`;
    for (const [path, amounts] of charge?.amounts ?? NONE) {
      const sums = used.get(path) ?? new Counter<string>();
      for (const [name, amount] of amounts) sums.add(name, amount);
      used.set(path, sums);
      starting.add(path, Number(charge?.isStarting));
      if (!targets.has(path)) yield `Target ${path} is in use but not in the books.`;
    }
  }
  for (const target of targets.values()) {
    const { path } = target;
    yield* differs(`What is starting on target ${path}`, target.starting, starting.of(path));
    for (const name of new Set([...(target.used?.keys() ?? NONE), ...(used.get(path)?.keys() ?? NONE)]))
      yield* differs(
        `The use of ${name} on target ${path}`,
        target.used?.get(name) ?? 0,
        used.get(path)?.of(name) ?? 0,
      );
  }
  yield* differs("The number of targets", tables.targetIndex.listed, [...targets.values()].filter(isListed).length);
}

export function* checkWaitQueues(tables: TargetTables): Breaches {
  const inQueues = new Set([...tables.targetIndex.waitQueues.values()].flatMap(({ tasks }) => tasks.data));
  for (const task of tables.tasks.values())
    if (task.state.kind === "parked" && !inQueues.has(task))
      yield `Task ${task.id} waits for its targets in no wait queue.`;
}
