// What tasks are expected to take, which decides how many may queue behind one allocation.
import type { Millis } from "../protocol/ids.js";
import type { Node, Task } from "../state/records.js";
import { hasInputs } from "./locality.js";

/** Nothing queues behind a task that takes longer, and no such task queues. */
const SHORT: Millis = 50;
/** Counted for each task, which bounds the length of a queue. */
const OVERHEAD: Millis = 0.35;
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

/** What the task takes on average, or Infinity if that is long or unknown. */
export function shortDuration({ spec }: Task): Millis {
  const average = spec.job.durations.get(spec.task.name) ?? Infinity;
  return average <= SHORT && !spec.task.window ? average : Infinity;
}

/** Infinity if the task must have an allocation to itself: it is long, unknown, suspect, or must fetch first. */
export function expectedOn(node: Node, task: Task): Millis {
  const average = task.spec.task.life || task.tries.forgiven || task.tries.alone ? Infinity : shortDuration(task);
  return average < Infinity && hasInputs(node, task) ? average + OVERHEAD : Infinity;
}
