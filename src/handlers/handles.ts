// Ends the owners of handles that nothing reaches, and has senders look for handles that they have forgotten.
import type { Millis } from "../protocol/ids.js";
import { CPU, type Amounts } from "../protocol/resources.js";
import { isAbandoned, rulesOf } from "../state/handles.js";
import { NONE } from "../state/lists.js";
import { couldFit, fitsNow } from "../state/quotas.js";
import type { HandleOwner } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { StepOutput } from "./step-output.js";

const FIRST_PAUSE: Millis = 500;
const LONGEST_PAUSE: Millis = 30_000;

export function endAbandoned(tables: Tables, out: StepOutput): void {
  for (const owner of tables.releasedHandles) {
    tables.releasedHandles.delete(owner);
    if (!isAbandoned(tables, owner)) continue;
    tables.collecting.pause = 0;
    rulesOf(tables, owner).end(tables, owner, out);
  }
}

/** Stands for a CPU that is only lent, which is in the way of actors and bundles alone. */
export const LENT = ":lent";

function isStalled(tables: Tables): boolean {
  for (const owner of tables.handles.values()) if (rulesOf(tables, owner).blocksOthers?.(tables, owner)) return true;
  const wanted = new Set<string>();
  const want = (demand: Amounts, isLasting: boolean): void => {
    for (const [name] of demand) wanted.add(name).add(isLasting && name === CPU ? LENT : name);
  };
  for (const taskSet of tables.backlog) {
    const { shape, queue } = taskSet;
    const waited = tables.now - (queue.peek()?.since ?? Infinity);
    if (waited >= FIRST_PAUSE && !fitsNow(taskSet) && couldFit(taskSet)) want(shape.demand, shape.isLasting);
  }
  for (const demand of tables.hooks.awaitedRoom(tables) || NONE) want(demand, true);
  if (wanted.size === 0) return false;
  const keepsWanted = (owner: HandleOwner): boolean =>
    !owner.detached &&
    rulesOf(tables, owner)
      .keepsCharged(tables, owner)
      .some(([name]) => wanted.has(name));
  return [...tables.handles.values()].some(keepsWanted);
}

/** A handle is released only when it is collected, which an idle process may never do. It asks ever more rarely. */
export function askToCollect(tables: Tables, out: StepOutput): void {
  const { now, collecting } = tables;
  if (tables.handles.size === 0 || !isStalled(tables)) return;
  if (now - collecting.at < collecting.pause) return;
  const isNewStall = now - collecting.at > 2 * LONGEST_PAUSE;
  const pause = isNewStall ? FIRST_PAUSE : Math.min(LONGEST_PAUSE, Math.max(FIRST_PAUSE, 2 * collecting.pause));
  tables.collecting = { at: now, pause };
  for (const job of tables.jobs.values()) if (job.held?.size) out.reply(job, { type: "collect" });
  for (const node of tables.nodes.values()) if (node.attempts.size > 0) out.order(node, { type: "collect" });
}
