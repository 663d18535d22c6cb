// Sends a short task ahead of its inputs, right behind the short task that makes them.
import { NONE } from "../state/lists.js";
import type { Allocation, ObjectRecord, Task, Waiter } from "../state/records.js";
import { expectedOn } from "./durations.js";

/** Each is looked at for every link, so a wide task waits as usual. */
const MOST_INPUTS = 8;

/** Results of a first attempt, so that `countsEarly` can tell later that they are the ones that the node has used. */
function isFirstResult(object: ObjectRecord): boolean {
  return object.state.kind === "inline" && object.attempt <= 1;
}

/** Whether an attempt that was sent early has read what its inputs have come to. */
export function countsEarly({ inputs }: Task): boolean {
  return inputs.every(isFirstResult);
}

/** The one task that waits for nothing but the allocation's last, if it could queue there. Several are better spread out. */
export function nextLink({ tail, lane, node }: Allocation): Task | undefined {
  const maker = tail?.task;
  if (maker?.state.kind !== "assigned" || maker.state.attempt !== tail || maker.tries.made > 0) return undefined;
  let next: Waiter | undefined;
  for (const { waiters } of maker.outputs) {
    for (const waiter of waiters ?? NONE) {
      if (waiter.kind === "watch") continue;
      if (next && next !== waiter) return undefined;
      next = waiter;
    }
  }
  if (next?.kind !== "task" || next.state.kind !== "waiting" || next.inputs.length > MOST_INPUTS) return undefined;
  const { job, shapeKey, task: spec } = next.spec;
  if (job !== lane.job || shapeKey !== lane.shape.key || spec.method || spec.targeting || next.args === null)
    return undefined;
  const isFed = next.inputs.every((input) => isFirstResult(input) || maker.outputs.includes(input));
  return isFed && expectedOn(node, next) < Infinity ? next : undefined;
}
