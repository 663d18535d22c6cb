// Sends a task ahead of its inputs, to the node where they are being made.
import type { Millis } from "../protocol/ids.js";
import { canRead } from "../state/credit.js";
import { NONE } from "../state/lists.js";
import { canonical, isSettled, producerOf } from "../state/objects.js";
import type { Allocation, Attempt, ObjectRecord, Sender, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { headOf } from "../state/task-sets.js";
import type { Decision } from "./decisions.js";
import { expectedOn } from "./durations.js";
import { hasInputs } from "./locality.js";
import { isFull, isWanted } from "./queueing.js";

/** Each is looked at for every link, so a wide task waits as usual, and so do the readers of a common input. */
const MOST_INPUTS = 8;
const MOST_READERS = 16;
/** Readers that take longer than this together are better spread out, after a trip to the leader. */
const ROUND_TRIP: Millis = 5;

/** Values of a first attempt, so that `countsEarly` can tell later that they are the ones that the node has used. */
function isFirstValue(object: ObjectRecord): boolean {
  const end = canonical(object);
  return object.attempt <= 1 && isSettled(end) && end.state.kind !== "failed";
}

/** Whether an attempt that was sent early has read what its inputs have come to. */
export function countsEarly({ inputs }: Task): boolean {
  return inputs.every(isFirstValue);
}

/** The first attempt at making an object, while that is on a node. */
export function makerOf(tables: Tables, object: ObjectRecord): Attempt | undefined {
  const task = object.state.kind === "pending" ? producerOf(tables, object) : undefined;
  const isFirst = task?.tries.made === 0 && !task.spec.task.window && !task.spec.task.isWorkflow;
  return isFirst && task.state.kind === "assigned" ? task.state.attempt : undefined;
}

/** The tasks that wait for an attempt's results, and would fit its allocation. None if there are many. */
function readersOf({ task: maker, node }: Attempt, { taskSet }: Allocation): Task[] {
  const readers: Task[] = [];
  for (const { waiters } of maker.outputs) {
    for (const waiter of waiters ?? NONE) {
      if (waiter.kind === "task" && !readers.includes(waiter) && readers.push(waiter) > MOST_READERS) return [];
    }
  }
  return readers.filter((task) => {
    const { job, shapeKey, task: spec } = task.spec;
    const isAlike = job === taskSet.job && shapeKey === taskSet.shape.key && !spec.method && !spec.targeting;
    const isPlain =
      task.args !== null &&
      task.inputs.length <= MOST_INPUTS &&
      task.tries.made === 0 &&
      !spec.window &&
      !spec.isWorkflow &&
      !spec.cache &&
      !spec.batch &&
      !task.terms?.serial;
    return isAlike && isPlain && task.state.kind === "waiting" && hasInputs(node, task);
  });
}

/** The allocation whose queue will be the last to give the task an input, if all that it lacks is made on that node. */
function lastToFeed(tables: Tables, task: Task, first: Allocation): Allocation | undefined {
  let last = first;
  for (const input of task.inputs) {
    if (isFirstValue(input)) continue;
    const maker = makerOf(tables, input);
    if (maker?.node !== first.node) return undefined;
    // Without an allocation it has ended, and is uploading. An actor's results are not passed on.
    if (maker.host || (maker.allocation && maker.allocation.taskSet !== first.taskSet)) return undefined;
    if (maker.allocation && maker.allocation.load > last.load) last = maker.allocation;
  }
  return last;
}

/** Only while nothing else waits for the room, which a chain could keep for ever. */
function takesMore(tables: Tables, allocation: Allocation): boolean {
  const { load, taskSet } = allocation;
  const isIdle = taskSet.ready === 0 && taskSet.job.phase !== "ending";
  return isIdle && load < Infinity && tables.allocations.holds(allocation) && !isWanted(tables, allocation);
}

/** Queues short tasks behind the short tasks that make their inputs. */
export function* extendChains(tables: Tables): Generator<Decision> {
  for (const allocation of tables.chains) {
    const { makers, node } = allocation;
    const sender = tables.senders.get(node.id) as Sender;
    if (!takesMore(tables, allocation)) makers.clear();
    for (const maker of makers) {
      if (isFull(allocation) || !canRead(tables, sender)) break;
      makers.delete(maker);
      const readers = readersOf(maker, allocation);
      const millis = readers.reduce((sum, task) => sum + expectedOn(node, task), 0);
      for (const task of millis < (readers.length > 1 ? ROUND_TRIP : Infinity) ? readers : NONE) {
        const last = lastToFeed(tables, task, allocation);
        if (last && last.load < Infinity) yield { kind: "chain", task, allocation: last };
      }
    }
    tables.chains.delete(allocation);
  }
}

/** For an attempt that has begun to upload: a task that could read its results meanwhile, on its allocation. */
export function nextReader(tables: Tables, maker: Attempt): Task | undefined {
  const { allocation, node, phase } = maker;
  if (!allocation || phase !== "started" || allocation.taskSet.shape.concurrency > 1) return undefined;
  const { taskSet, attempts, load } = allocation;
  const reader = readersOf(maker, allocation).find(
    (task) =>
      (attempts === 1 || load + expectedOn(node, task) < Infinity) &&
      lastToFeed(tables, task, allocation) === allocation &&
      task.inputs.every((input) => !makerOf(tables, input)?.allocation || maker.task.outputs.includes(input)),
  );
  if (!reader || taskSet.job.phase === "ending" || isWanted(tables, allocation)) return undefined;
  const rival = headOf(tables, taskSet)?.task;
  return rival && rival.spec.task.priority > reader.spec.task.priority ? undefined : reader;
}
