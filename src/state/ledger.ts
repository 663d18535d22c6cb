// The books of all capacity. Nothing else changes what a node has in use.
import type { AllocationId } from "../protocol/ids.js";
import { CPU } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { closeLaneIfIdle } from "./lanes.js";
import type { Lane } from "./lanes.js";
import type { Allocation, Node } from "./records.js";
import { hasRoom, reindexRoom, SLOT } from "./shapes.js";
import type { Tables } from "./tables.js";

/** What a waiting task gives back. It keeps its memory and its custom resources. */
function isLendable([name]: Amounts[number]): boolean {
  return name === CPU || name === SLOT;
}

/** What the allocation is charged now. */
export function chargeOf({ lane, lent }: Allocation): Amounts {
  return lent ? lane.shape.demand.filter((amount) => !isLendable(amount)) : lane.shape.demand;
}

function book(tables: Tables, node: Node, amounts: Amounts, sign: 1 | -1): void {
  for (const [name, amount] of amounts) node.used.set(name, (node.used.get(name) ?? 0) + sign * amount);
  reindexRoom(tables, node);
}

/** Enters a new or a loaded allocation in the books. */
export function charge(tables: Tables, allocation: Allocation): Allocation {
  allocation.lane.allocations++;
  allocation.lane.job.allocations++;
  book(tables, allocation.node, chargeOf(allocation), 1);
  return allocation;
}

export function allocate(tables: Tables, lane: Lane, node: Node): Allocation {
  if (!hasRoom(node, lane.shape.demand)) throw new Error(`Node ${node.id} has no room for ${lane.shape.key}.`);
  const id = tables.mint<AllocationId>();
  lane.job.turn = tables.nextSerial++;
  return charge(tables, tables.allocations.add({ id, node, lane, lent: false, attempts: 0, load: 0 }));
}

export function deallocate(tables: Tables, allocation: Allocation): void {
  const { lane } = allocation;
  tables.allocations.delete(allocation);
  book(tables, allocation.node, chargeOf(allocation), -1);
  lane.open.delete(allocation);
  lane.allocations--;
  lane.job.allocations--;
  closeLaneIfIdle(tables, lane);
}

/** Lets nothing more queue behind it. */
export function seal(allocation: Allocation): void {
  allocation.load = Infinity;
  allocation.lane.open.delete(allocation);
}

export function lend(tables: Tables, allocation: Allocation): void {
  allocation.lent = true;
  seal(allocation);
  tables.allocations.touch(allocation);
  book(tables, allocation.node, allocation.lane.shape.demand.filter(isLendable), -1);
}

/** Takes back what was lent, if the node has it free. */
export function reclaim(tables: Tables, allocation: Allocation): boolean {
  const lent = allocation.lane.shape.demand.filter(isLendable);
  if (!hasRoom(allocation.node, lent)) return false;
  allocation.lent = false;
  tables.allocations.touch(allocation);
  book(tables, allocation.node, lent, 1);
  return true;
}
