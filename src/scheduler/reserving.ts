// When work reserves room, and when it takes what was kept for it: a reservation, or its gang's placeholder.
import { amountOf } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import type { Bundle } from "../state/groups.js";
import type { Lane } from "../state/lanes.js";
import { firstFew, NONE } from "../state/lists.js";
import { allows, hasHeadroom, headroomOf, isReserved, tooSmallFor } from "../state/quotas.js";
import type { Quota } from "../state/quotas.js";
import { eventualRoom, RESERVE_AFTER } from "../state/reservations.js";
import type { Reservation } from "../state/reservations.js";
import { ACTOR, freeOf, hasRoom, SLOT, spareOf } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { headOf } from "./decide.js";
import type { Decision } from "./decide.js";

/** How many nodes are looked at, so that a choice takes constant time. */
const SAMPLE = 64;

/** Whether it could run somewhere, and has long got nothing. */
export function isStarved(tables: Tables, lane: Lane): boolean {
  const { shape, queue, servedAt, reservations } = lane;
  if (shape.bundles || shape.capable.size === 0 || reservations.size > 0) return false;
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
export function planReservation(tables: Tables, lane: Lane): Reservation | "never" | undefined {
  const { job, shape, patience } = lane;
  const { demand, isLasting } = shape;
  const terms = { owner: lane, demand, until: tables.now + patience, isEarned: false };
  const short = job.limits.filter((quota) => !allows(quota, demand, isLasting));
  if (short.length > 0) {
    const isOvertaken = (quota: Quota): boolean =>
      !isReserved(quota) && partialFit(demand, (name) => headroomOf(quota, name, isLasting)) !== undefined;
    return !tooSmallFor(short, demand) && short.every(isOvertaken)
      ? { ...terms, node: null, quotas: short }
      : undefined;
  }
  const fits = firstFew(shape.capable, SAMPLE).flatMap((node) => {
    const fit = partialFit(demand, (name) => spareOf(node, name, isLasting));
    return fit === undefined || isReserved(node) ? [] : { node, fit };
  });
  const wouldFit = (room: Map<string, number>): boolean =>
    demand.every(([name, amount]) => amount <= (room.get(name) ?? 0));
  const best = fits.sort((a, b) => b.fit - a.fit).find(({ node }) => wouldFit(eventualRoom(node)));
  return best ? { ...terms, node: best.node, quotas: job.quotas } : fits.length > 0 ? "never" : undefined;
}

/** Room that was preempted for is taken first. A task does not wait for its reserved node if another has room. */
export function* redeemReservations(tables: Tables): Generator<Decision> {
  for (const reservation of [...tables.reservations].sort((a, b) => Number(b.isEarned) - Number(a.isEarned))) {
    const { owner: lane, node } = reservation;
    if ("kind" in lane || !tables.reservations.has(reservation)) continue;
    const { shape } = lane;
    const isVoid =
      !tables.backlog.has(lane) || lane.reservations.size > lane.ready || (node && !shape.capable.has(node));
    const isFree = node?.resuming.size === 0 && hasRoom(node, shape.demand, shape.isLasting);
    const isDue = hasHeadroom(lane, true) && (!node || isFree || shape.roomy.size > 0);
    if (!isVoid && !isDue) continue;
    yield { kind: "unreserve", reservation };
    const entry = isVoid ? undefined : headOf(tables, lane);
    const [place] = isFree ? [node] : shape.roomy;
    if (entry && place) yield { kind: "start", entry, node: place };
  }
}

function replaces({ job, shape }: Lane, { node, demand: placeholder }: Bundle): boolean {
  if (!node || shape.bundles || !shape.capable.has(node)) return false;
  // What asks for nothing runs beside the placeholders.
  if (shape.demand.every(([name, amount]) => amount === 0 || name === SLOT || name === ACTOR)) return false;
  return shape.demand.every(([name, amount]) => {
    const more = amount - amountOf(placeholder, name);
    const rooms = [
      freeOf(node, name, shape.isLasting),
      ...job.limits.map((quota) => headroomOf(quota, name, shape.isLasting)),
    ];
    return (more <= 0 || name === SLOT || name === ACTOR) && rooms.every((room) => more <= room);
  });
}

export function* replacePlaceholders(tables: Tables): Generator<Decision> {
  for (const gang of tables.gangs) {
    for (const lane of tables.jobs.get(gang.handle.job)?.lanes.values() ?? NONE) {
      for (const bundle of tables.backlog.has(lane) ? gang.bundles : NONE) {
        const entry = lane.ready > 0 && replaces(lane, bundle) && headOf(tables, lane);
        if (entry) yield { kind: "replace", entry, bundle };
      }
    }
  }
}
