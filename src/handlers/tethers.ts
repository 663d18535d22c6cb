// Ends actors, groups and streams that nothing reaches, and has senders look for handles that they have forgotten.
import type { Millis } from "../protocol/ids.js";
import { CPU } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { fitsNow, tooSmallFor } from "../state/quotas.js";
import { ACTOR } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { isAbandoned } from "../state/tethers.js";
import type { ItemStream, Tether } from "../state/tethers.js";
import { killActor } from "./actors.js";
import { removeGroup } from "./groups.js";
import type { Outbox } from "./outbox.js";
import { closeStream } from "./streams.js";

const FIRST_PAUSE: Millis = 500;
const LONGEST_PAUSE: Millis = 30_000;

export function endAbandoned(tables: Tables, out: Outbox): void {
  for (const row of tables.loose) {
    tables.loose.delete(row);
    if (!isAbandoned(tables, row)) continue;
    tables.collecting.pause = 0;
    if (row.kind === "actor") killActor(tables, row, " because its last handle was released", out);
    else if (row.kind === "group") removeGroup(tables, row, out);
    else closeStream(tables, row, out);
  }
}

/** Stands for a CPU that is only lent, which is in the way of actors and bundles alone. */
const LENT = ":lent";

/** What a handle keeps charged, though nothing may be using it. */
function heldBy(tables: Tables, row: Tether): Amounts {
  if (row.kind === "group") return row.detached || row.due !== null ? [] : row.bundles.flatMap(({ demand }) => demand);
  const demand = tables.tasks.get(row.id)?.spec.task.demand ?? [];
  if (row.kind === "actor") return row.detached ? [] : [...demand, [ACTOR, 1]];
  // A paused stream has lent its CPU.
  return demand.map(([name, amount]) => [name === CPU ? LENT : name, amount]);
}

/** An actor's stream that nobody has begun to read, and that other calls may be waiting behind. */
function blocksActor(tables: Tables, { id, read, items, window }: ItemStream): boolean {
  const task = read === 0 && items.length >= window ? tables.tasks.get(id) : undefined;
  return task?.state.kind === "assigned" && (task.spec.actor?.calls.size ?? 0) > 1;
}

function isStalled(tables: Tables): boolean {
  for (const stream of tables.streams.values()) if (blocksActor(tables, stream)) return true;
  const wanted = new Set<string>();
  const want = (demand: Amounts, isLasting: boolean): void => {
    for (const [name] of demand) wanted.add(name).add(isLasting && name === CPU ? LENT : name);
  };
  for (const lane of tables.backlog) {
    const { job, shape, queue } = lane;
    const waited = tables.now - (queue.peek()?.since ?? Infinity);
    if (waited < FIRST_PAUSE || fitsNow(lane)) continue;
    const couldFit = shape.capable.size > 0 && (shape.bundles || !tooSmallFor(job.limits, shape.demand));
    if (couldFit) want(shape.demand, shape.isLasting);
  }
  for (const { isFeasible, bundles } of tables.pendingGroups)
    for (const { demand } of isFeasible ? bundles : []) want(demand, true);
  if (wanted.size === 0) return false;
  for (const row of tables.tethers.values()) if (heldBy(tables, row).some(([name]) => wanted.has(name))) return true;
  return false;
}

/** A handle is released only when it is collected, which an idle process may never do. It asks ever more rarely. */
export function askToCollect(tables: Tables, out: Outbox): void {
  const { now, collecting } = tables;
  if (tables.tethers.size === 0 || !isStalled(tables)) return;
  if (now - collecting.at < collecting.pause) return;
  const isNewStall = now - collecting.at > 2 * LONGEST_PAUSE;
  const pause = isNewStall ? FIRST_PAUSE : Math.min(LONGEST_PAUSE, Math.max(FIRST_PAUSE, 2 * collecting.pause));
  tables.collecting = { at: now, pause };
  for (const job of tables.jobs.values()) if (job.held?.size) out.reply(job, { type: "collect" });
  for (const node of tables.nodes.values()) if (node.attempts.size > 0) out.order(node, { type: "collect" });
}
