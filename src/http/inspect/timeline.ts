// Attempts on a time axis, from the history of tasks.
import { DEFAULT_PARTITION, type Millis, partitionOf } from "../../protocol/ids.js";
import type { Recorded, Span } from "../../protocol/views.js";
import { viewJob } from "./by-id.js";
import type { Inspector, Who } from "./inspector.js";
import type { EventFilter } from "./history.js";

/** About the most that a node runs before it reports. */
const LONGEST_GATHER: Millis = 150;

/**
 * `events` come newest first. An event has the time at which the scheduler heard of the end, so attempts that were
 * reported together are laid back to back before it.
 */
export function spansOf(events: Recorded<"tasks">[]): Span[] {
  const startOfNext = new Map<string, Millis>();
  const spans = events.flatMap(({ id, name, job, node, slot, millis = 0, at, type, attempt }): Span[] => {
    if (node === undefined) return [];
    const key = `${node} ${slot}`;
    // Calls that shared an allocation for long ran at the same time.
    const next = startOfNext.get(key) ?? at;
    const start = (at - next > LONGEST_GATHER ? at : Math.min(at, next)) - millis;
    startOfNext.set(key, start);
    return [{ id, name, job, node, lane: 0, start, millis, outcome: type, attempt }];
  });
  const lanes = new Map<string, Millis[]>();
  for (const span of spans.sort((a, b) => a.start - b.start)) {
    const ends = lanes.get(span.node) ?? [];
    const free = ends.findIndex((end) => end <= span.start + 1e-3);
    span.lane = free < 0 ? ends.length : free;
    ends[span.lane] = span.start + span.millis;
    lanes.set(span.node, ends);
  }
  return spans;
}

/** The last `limit` attempts of a job, or of a partition. */
export async function readTimeline(
  inspector: Inspector,
  options: Pick<EventFilter, "job" | "node" | "search"> & { partition?: string | undefined; limit: number },
  who: Who,
): Promise<Span[]> {
  const { job, node, search, partition = DEFAULT_PARTITION, limit } = options;
  if (job !== undefined) await viewJob(inspector, job, who);
  const name = await inspector.partition(job === undefined ? partition : partitionOf(job));
  const events: Recorded<"tasks">[] = [];
  for await (const event of inspector.history.before(
    name,
    "tasks",
    { job, node, search },
    await inspector.grantsOf(name, who),
  ))
    if (event.node !== undefined && events.push(event) === limit) break;
  return spansOf(events);
}

/** Chrome's trace format, which Perfetto opens: a process for each node, and a thread for each of its lanes. */
export function chromeTrace(spans: Span[]): { displayTimeUnit: string; traceEvents: object[] } {
  const pids = new Map([...new Set(spans.map(({ node }) => node))].sort().map((node, index) => [node, index + 1]));
  const origin = spans[0]?.start ?? 0;
  const micros = (millis: Millis): number => Math.round(1000 * (millis - origin));
  const names = [...pids].map(([name, pid]) => ({ ph: "M", name: "process_name", pid, tid: 0, args: { name } }));
  const threads = new Map<string, { name: object; end: number }>();
  const slices = spans.map(({ id, name, job, node, lane, start, millis, outcome, attempt }) => {
    const where = { pid: pids.get(node), tid: lane + 1 };
    const key = `${where.pid} ${where.tid}`;
    const thread = threads.get(key) ?? {
      name: { ph: "M", name: "thread_name", ...where, args: { name: `lane ${where.tid}` } },
      end: 0,
    };
    threads.set(key, thread);
    // Slices on a thread must nest or be apart, and rounding could make neighbours overlap.
    const ts = Math.max(micros(start), thread.end);
    thread.end = Math.max(ts, micros(start + millis));
    return { ph: "X", name, cat: outcome, ...where, ts, dur: thread.end - ts, args: { id, job, attempt } };
  });
  return {
    displayTimeUnit: "ms",
    traceEvents: [...names, ...[...threads.values()].map(({ name }) => name), ...slices],
  };
}
