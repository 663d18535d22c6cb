// Room that is kept for work which smaller work would always overtake, or which has preempted for it. None is stored.
import type { Millis } from "../protocol/ids.js";
import { addAmounts, type Amounts } from "../protocol/resources.js";
import type { Quota } from "./quotas.js";
import type { BundleOwner, Node } from "./records.js";
import { reindexRoom } from "./shapes.js";
import type { Tables } from "./tables.js";
import type { TaskSet } from "./task-sets.js";

/** Work has waited this long before it reserves. */
export const RESERVE_AFTER: Millis = 2000;

export interface Reserver {
  readonly reservations: Set<Reservation>;
  /** When it last got room, or gave up waiting for it. */
  servedAt: Millis;
  patience: Millis;
}

export interface Reservation {
  readonly owner: TaskSet | BundleOwner;
  /** Null if only quotas are short. */
  readonly node: Node | null;
  readonly quotas: readonly Quota[];
  readonly demand: Amounts;
  readonly until: Millis;
  /** Whether its owner has preempted for it. */
  readonly isEarned: boolean;
}

function hold(tables: Tables, reservation: Reservation, sign: 1 | -1): void {
  const { owner, node, quotas, demand } = reservation;
  for (const set of [tables.reservations, owner.reservations]) set[sign === 1 ? "add" : "delete"](reservation);
  for (const { held } of node ? [node, ...quotas] : quotas) addAmounts(held, demand, sign);
  if (node && tables.nodes.holds(node)) reindexRoom(tables, node);
}

export function reserve(tables: Tables, reservation: Reservation): void {
  hold(tables, reservation, 1);
}

export function unreserve(tables: Tables, reservations: Iterable<Reservation>): void {
  for (const reservation of [...reservations]) hold(tables, reservation, -1);
}

export function dropLapsed(tables: Tables): void {
  for (const { owner, until } of tables.reservations) {
    if (until > tables.now) continue;
    unreserve(tables, owner.reservations);
    owner.servedAt = tables.now;
    owner.patience *= 2;
  }
}

/** How much of the resource the node would have free once the tasks that now compute there have ended. */
export function eventualRoom({ capacity, lasting }: Node, name: string): number {
  return (capacity.get(name) ?? 0) - (lasting.get(name) ?? 0);
}
