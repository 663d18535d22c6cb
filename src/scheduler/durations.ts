// What tasks are expected to take, which decides how many may queue behind one allocation.
import type { Millis } from "../protocol/ids.js";
import type { Node, Task } from "../state/records.js";
import { hasInputs } from "./locality.js";
import type { MessageOf } from "../protocol/messages.js";

/** Nothing queues behind a task that takes longer, and no such task queues. */
const SHORT: Millis = 50;
/** Counted for each task, which bounds the length of a queue. */
const OVERHEAD: Millis = 0.35;
const INPUT_OVERHEAD: Millis = 0.02;
/** Caps one sample, so that an outlier is soon forgotten. */
const LONGEST_SAMPLE: Millis = 1000;
const KEPT_NAMES = 10_000;

/** Counted for a task that has waited in `get`, and for large results, so that few such are under way at once. */
const WAIT_OVERHEAD: Millis = 3;
const BYTES_PER_MILLI = 25_000;

/** What an attempt has cost its allocation. Only its own time can make it long. */
export function costOf({ millis, waited = 0, outputs }: MessageOf<"finished">): Millis {
  let extra = waited > 0 ? WAIT_OVERHEAD : 0;
  for (const output of outputs)
    extra +=
      (output.kind === "blob" ? output.blob.size : output.kind === "packed" ? output.range[1] : 0) / BYTES_PER_MILLI;
  const own = Math.max(0, millis - waited);
  return Math.max(own, Math.min(0.8 * SHORT, own + extra));
}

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
  return average < Infinity && hasInputs(node, task)
    ? average + OVERHEAD + INPUT_OVERHEAD * task.inputs.length
    : Infinity;
}
