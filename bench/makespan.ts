// Replays traces on four one-CPU nodes, beside a list scheduler that knows every duration and moves no bytes.
import { basename } from "node:path";
import { defaultScales } from "../examples/lib/measures.js";
import { readTrace, type Trace, type TraceTask } from "../examples/lib/trace.js";
import { formatTable } from "../src/cli/table.js";
import { withStack } from "./programs.js";
import { checkedTraces, replay } from "./replays.js";

const NODES = 4;
/** Against the example's own scales, so that compute dominates. */
const SCALES = { time: 2, size: 0.02 };

/** In recorded seconds. A free CPU takes the ready task with the longest chain still ahead of it. */
function listSchedule({ tasks }: Trace, cpus: number): number {
  const ahead = new Map(tasks.map((task) => [task, task.seconds]));
  for (const task of tasks.toReversed())
    for (const parent of task.parents)
      ahead.set(parent, Math.max(ahead.get(parent)!, parent.seconds + ahead.get(task)!));

  const left = tasks.toSorted((a, b) => ahead.get(b)! - ahead.get(a)!);
  const ends = new Map<TraceTask, number>();
  for (let now = 0; left.length > 0;) {
    const busyUntil = [...ends.values()].filter((end) => end > now);
    const next = left.findIndex(({ parents }) => [...parents].every((each) => (ends.get(each) ?? Infinity) <= now));
    if (next < 0 || busyUntil.length === cpus) now = Math.min(...busyUntil);
    else for (const task of left.splice(next, 1)) ends.set(task, now + task.seconds);
  }
  return Math.max(...ends.values());
}

export async function compareMakespans(paths: string[]): Promise<void> {
  const traces = checkedTraces(paths);
  const rows: string[][] = [];
  await withStack({ nodes: NODES, cpus: 1 }, async ({ env }) => {
    for (const path of traces) {
      const trace = readTrace(path);
      const { time, size } = defaultScales(trace, NODES);
      const flags = [`--time-scale=${SCALES.time * time}`, `--size-scale=${SCALES.size * size}`];
      const { makespan, scales } = await replay(path, flags, env);
      const ideal = listSchedule(trace, NODES) * scales.time;
      rows.push([basename(path, ".json"), ideal.toFixed(1), makespan.toFixed(1), (makespan / ideal).toFixed(2)]);
    }
  });
  console.log(formatTable(["TRACE", "LIST SCHEDULER, s", "HEDDLE, s", "RATIO"], rows, ""));
}
