// What the core, nodes and executors read off a task's spec.
import type { TaskSpec } from "./options.js";
import { CPU, EXECUTOR_LABEL } from "./resources.js";
import { show } from "./units.js";

/** How a message begins that is about a task, or about an actor's life. */
export function subjectOf({ name, life, isWorkflow }: TaskSpec): string {
  return `${life ? "Actor" : isWorkflow ? "Workflow" : "Task"} ${show(name)}`;
}

/** Such a task keeps nothing while it waits in `get`, so what is queued behind it goes on meanwhile. */
export function stepsAside({ demand, concurrency, life, group }: TaskSpec): boolean {
  return !concurrency && !life && !group && demand.every(([name]) => name === CPU);
}

/** Whether its code is in an executor of another language. */
export function isForeign({ labels }: TaskSpec): boolean {
  return labels.length > 0 && labels.some(([name]) => name.startsWith(EXECUTOR_LABEL));
}
