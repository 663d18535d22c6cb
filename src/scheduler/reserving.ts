// When work reserves room, and when it takes what was kept for it.
import type { Amounts } from "../protocol/resources.js";
import { firstFew } from "../state/lists.js";
import {
  allows,
  allowsEventually,
  hasHeadroom,
  headroomOf,
  isReserved,
  type Quota,
  tooSmallFor,
} from "../state/quotas.js";
import type { Node } from "../state/records.js";
import { eventualRoom, RESERVE_AFTER, type Reservation } from "../state/reservations.js";
import { hasRoom, spareOf } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { headOf, type TaskSet } from "../state/task-sets.js";
import type { Decision } from "./decisions.js";

/** How many nodes are looked at, so that a choice takes constant time. */
const SAMPLE = 64;

/** Whether it could run somewhere, and has long got nothing. */
export function isStarved(tables: Tables, taskSet: TaskSet): boolean {
  const { shape, queue, servedAt, reservations } = taskSet;
  if (!tables.policy.reserves || shape.bundles || shape.capable.size === 0 || reservations.size > 0) return false;
  return tables.now - Math.max(servedAt, queue.peek()?.since ?? Infinity) >= RESERVE_AFTER;
}

/** How much of the demand fits, from 0 to 1; undefined unless there is some of a resource, but too little. */
function partialFit(demand: Amounts, room: (name: string) => number): number | undefined {
  const parts = demand.map(([name, amount]) => room(name) / amount);
  return parts.some((part) => part > 0 && part < 1) ? Math.min(...parts) : undefined;
}

/**
 * Only room that smaller work would take is worth keeping. "never" says that there is such room, but that the rest
 * is held by what does not end by itself.
 */
export function planReservation(tables: Tables, taskSet: TaskSet): Reservation | "never" | undefined {
  const { job, shape, patience } = taskSet;
  const { demand, isLasting } = shape;
  const terms = { owner: taskSet, demand, until: tables.now + patience, isEarned: false };
  const short = job.limits.filter((quota) => !allows(quota, demand, isLasting));
  if (short.length > 0) {
    const isOvertaken = (quota: Quota): boolean =>
      !isReserved(quota) && partialFit(demand, (name) => headroomOf(quota, name, isLasting)) !== undefined;
    if (tooSmallFor(short, demand) || !short.every(isOvertaken)) return undefined;
    return short.every((quota) => allowsEventually(quota, demand)) ? { ...terms, node: null, quotas: short } : "never";
  }
  const fits = firstFew(shape.capable, SAMPLE).flatMap((node) => {
    const fit = partialFit(demand, (name) => spareOf(node, name, isLasting));
    return fit === undefined || isReserved(node) ? [] : { node, fit };
  });
  const wouldFit = (node: Node): boolean => demand.every(([name, amount]) => amount <= eventualRoom(node, name));
  const best = fits.sort((a, b) => b.fit - a.fit).find(({ node }) => wouldFit(node));
  return best ? { ...terms, node: best.node, quotas: job.quotas } : fits.length > 0 ? "never" : undefined;
}

/** Room that was preempted for is taken first. A task does not wait for its reserved node if another has room. */
export function* redeemReservations(tables: Tables): Generator<Decision> {
  for (const reservation of [...tables.reservations].sort((a, b) => Number(b.isEarned) - Number(a.isEarned))) {
    const { owner: taskSet, node } = reservation;
    if ("kind" in taskSet || !tables.reservations.has(reservation)) continue;
    const { shape } = taskSet;
    const isVoid =
      !tables.backlog.has(taskSet) || taskSet.reservations.size > taskSet.ready || (node && !shape.capable.has(node));
    const isFree = node?.resuming.size === 0 && hasRoom(node, shape.demand, shape.isLasting);
    const isDue = hasHeadroom(taskSet, true) && (!node || isFree || shape.roomy.size > 0);
    if (!isVoid && !isDue) continue;
    yield { kind: "unreserve", reservation };
    const entry = isVoid ? undefined : headOf(tables, taskSet);
    const [place] = isFree ? [node] : shape.roomy;
    if (entry && place) yield { kind: "start", entry, node: place };
  }
}
