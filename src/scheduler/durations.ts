// What tasks are expected to take, which decides how many may queue behind one allocation.
import type { Millis } from "../protocol/ids.js";
import type { Node, Task } from "../state/records.js";
import { hasInputs } from "./locality.js";

/** Nothing queues behind a task that takes longer, and no such task queues. */
const SHORT: Millis = 50;
/** The node's own work on a task. It also bounds the length of a queue. */
const OVERHEAD: Millis = 0.04;
/** Caps one sample, so that an outlier is soon forgotten. */
const LONGEST_SAMPLE: Millis = 1000;
const KEPT_NAMES = 10_000;

export function observeDuration({ spec }: Task, millis: Millis): void {
  const { durations } = spec.job;
  const sample = Math.min(millis, LONGEST_SAMPLE);
  const average = durations.get(spec.task.name);
  if (average === undefined && durations.size >= KEPT_NAMES) return;
  durations.set(spec.task.name, average === undefined ? sample : 0.8 * average + 0.2 * sample);
}

/** Infinity if the task must have an allocation to itself: it is long, unknown, suspect, or must fetch first. */
export function expectedOn(node: Node, task: Task): Millis {
  const average = task.spec.job.durations.get(task.spec.task.name) ?? Infinity;
  const shares = average <= SHORT && !task.tries.forgiven && !task.tries.alone && hasInputs(node, task);
  return shares ? average + OVERHEAD : Infinity;
}
