// What follows from a trace by arithmetic alone.
import type { Trace, TraceFile, TraceTask } from "./trace.js";

/** A replay without flags is scaled down to these. */
const BUDGET = { seconds: 10, largestFile: 128e6, allFiles: 600e6 };
/** Smaller values travel inside heddle's messages, and are never fetched. */
const INLINE_BYTES = 100 * 1024;

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
const largest = (numbers: Iterable<number>) => [...numbers].reduce((most, each) => Math.max(most, each), 0);

export const scaledBytes = (file: TraceFile, sizeScale: number): number => Math.round(file.bytes * sizeScale);

export const largestFile = ({ files }: Trace): number => largest(files.map((file) => file.bytes));

/** No schedule can beat the longest chain of tasks, nor all work spread evenly. In recorded seconds. */
export function lowerBound({ tasks }: Trace, cpus: number): number {
  const ends = new Map<TraceTask, number>();
  for (const task of tasks) ends.set(task, task.seconds + largest([...task.parents].map((each) => ends.get(each)!)));
  return Math.max(largest(ends.values()), sum(tasks.map((task) => task.seconds)) / cpus);
}

/** At most 1, and rounded down to one digit so that it is easy to type again. */
function tidy(scale: number): number {
  if (scale >= 1) return 1;
  return Number(scale.toExponential().replace(/\.\d+/, ""));
}

export function defaultScales(trace: Trace, cpus: number): { time: number; size: number } {
  const allFiles = sum(trace.files.map((file) => file.bytes));
  return {
    time: tidy(BUDGET.seconds / lowerBound(trace, cpus)),
    size: tidy(Math.min(BUDGET.largestFile / largestFile(trace), BUDGET.allFiles / allFiles)),
  };
}

/** A file that a task wrote is fetched once by each other node that reads it. */
export function intermediateBytes(trace: Trace, nodeOf: Map<TraceTask, string>, sizeScale: number): number {
  const readers = new Map(trace.files.map((file) => [file, new Set<string | undefined>()]));
  for (const task of trace.tasks) for (const file of task.inputs) readers.get(file)!.add(nodeOf.get(task));

  let moved = 0;
  for (const [file, nodes] of readers) {
    const bytes = scaledBytes(file, sizeScale);
    if (!file.writer || bytes <= INLINE_BYTES) continue;
    nodes.delete(nodeOf.get(file.writer));
    moved += bytes * nodes.size;
  }
  return moved;
}
