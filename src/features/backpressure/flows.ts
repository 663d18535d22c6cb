// Follows large results from the tasks that make them to the tasks that read them.
import type { Millis } from "../../protocol/ids.js";
import { MIB } from "../../protocol/units.js";
import { firstFew } from "../../state/lists.js";
import { canonical, isAwaited } from "../../state/objects.js";
import type { Task } from "../../state/records.js";
import type { BackpressureTables, Flow } from "./state.js";

const MOST_UNREAD = 16 * MIB;
/** How many inputs and attempts are looked at, so that it takes constant time. */
const SAMPLE = 8;
/** Readers that do not start may be waiting for the very makers that are held back, so those go on after this long. */
const PATIENCE = { whileOthersRun: 600_000, otherwise: 10_000 };

export function average(old: Millis, sample: Millis): Millis {
  return old === 0 ? sample : 0.8 * old + 0.2 * sample;
}

export function flowFrom({ flows }: BackpressureTables, { spec }: Task): Flow | undefined {
  return flows.get(spec.job)?.get(spec.task.name);
}

/** Enters a task in the flow of its largest input. An input that several read is shared out among them. */
function join(tables: BackpressureTables, task: Task): void {
  const { job, task: spec } = task.spec;
  let [maker, bytes] = ["", 0];
  for (const input of task.inputs) {
    const { state, madeBy, pins } = canonical(input);
    if (state.kind !== "blob" || madeBy === null || madeBy === spec.name || state.blob.size <= bytes * pins) continue;
    [maker, bytes] = [madeBy, Math.ceil(state.blob.size / pins)];
  }
  if (bytes === 0) return;
  const flows = tables.flows.get(job) ?? new Map<string, Flow>();
  const flow: Flow = flows.get(maker) ?? {
    waiting: new Map(),
    unreadBytes: 0,
    uploading: new Set(),
    movedAt: 0,
    makeTime: 0,
    readInterval: 0,
  };
  tables.flows.set(job, flows.set(maker, flow));
  tables.flowOfReader.set(task, flow);
  if (flow.waiting.size === 0) flow.movedAt = tables.now;
  flow.waiting.set(task, bytes);
  flow.unreadBytes += bytes;
}

function leave(tables: BackpressureTables, task: Task, flow: Flow): void {
  tables.flowOfReader.delete(task);
  flow.unreadBytes -= flow.waiting.get(task) as number;
  flow.waiting.delete(task);
  flow.readInterval = average(flow.readInterval, tables.now - flow.movedAt);
  flow.movedAt = tables.now;
}

export function followReader(tables: BackpressureTables, task: Task): void {
  const { state, inputs } = task;
  if (inputs.length === 0 || inputs.length > SAMPLE) return;
  const canRun = state.kind === "ready" || state.kind === "parked" || state.kind === "queued";
  const flow = tables.flowOfReader.get(task);
  if (canRun && !flow) join(tables, task);
  else if (flow && !canRun) leave(tables, task, flow);
}

function othersRun({ spec }: Task): boolean {
  return firstFew(spec.job.attempts, SAMPLE * SAMPLE).some(
    ({ task, phase }) => task.spec.task.name !== spec.task.name && (phase === "sent" || phase === "started"),
  );
}

/** Whether so much waits to be read that the readers will not run out before this task could give them more. */
export function isAhead(tables: BackpressureTables, task: Task): boolean {
  const flow = flowFrom(tables, task);
  if (!flow || flow.waiting.size === 0) return false;
  const { waiting, unreadBytes, uploading, movedAt, makeTime, readInterval } = flow;
  const still = tables.now - movedAt;
  const count = waiting.size + uploading.size;
  if ((unreadBytes * count) / waiting.size < MOST_UNREAD || count * Math.max(readInterval, still) < makeTime)
    return false;
  // Only what is made for a task, and in another task set than the reader, which would else be held back too.
  const isForTask = task.outputs.some(isAwaited) && task.outputs.every(({ watches }) => watches.length === 0);
  const [reader] = waiting.keys();
  if (!isForTask || (reader?.state.kind === "ready" && reader.spec.shapeKey === task.spec.shapeKey)) return false;
  return still < PATIENCE.otherwise || (still < PATIENCE.whileOthersRun && othersRun(task));
}
