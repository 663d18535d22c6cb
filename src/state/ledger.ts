// The books of all capacity. Nothing else changes what a node or a bundle has in use.
import type { AllocationId } from "../protocol/ids.js";
import { amountOf, CPU } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import type { Bundle } from "./groups.js";
import { closeLaneIfIdle } from "./lanes.js";
import type { Lane } from "./lanes.js";
import type { Account, Allocation, Node } from "./records.js";
import { hasRoom, isRoomy, reindexNode, reindexRoom, roomyBundle, SLOT } from "./shapes.js";
import type { Tables } from "./tables.js";

/** What a waiting task gives back. It keeps its memory and its custom resources. */
function isLendable([name]: Amounts[number]): boolean {
  return name === CPU || name === SLOT;
}

/** What the allocation is charged now. */
export function chargeOf({ lane, lent }: Allocation): Amounts {
  return lent ? lane.shape.demand.filter((amount) => !isLendable(amount)) : lane.shape.demand;
}

export function accountOf({ node, bundle }: Allocation): Account {
  return bundle ?? node;
}

function book(tables: Tables, node: Node, account: Account, amounts: Amounts, sign: 1 | -1): void {
  for (const [name, amount] of amounts) account.used.set(name, (account.used.get(name) ?? 0) + sign * amount);
  if (sign === -1) tables.hasNewRoom = true;
  tables.changedUse.add(node);
  reindexRoom(tables, node);
}

/** Enters (1) or withdraws (-1) all that an allocation has in its present state. */
function bookAllocation(tables: Tables, allocation: Allocation, sign: 1 | -1): void {
  const account = accountOf(allocation);
  if (allocation.lent) account.lent += sign * amountOf(allocation.lane.shape.demand, CPU);
  book(tables, allocation.node, account, chargeOf(allocation), sign);
}

function count({ lane, bundle }: Allocation, sign: 1 | -1): void {
  lane.allocations += sign;
  lane.job.allocations += sign;
  if (bundle) bundle.allocations += sign;
}

/** Enters a new or a loaded allocation in the books. */
export function charge(tables: Tables, allocation: Allocation): Allocation {
  count(allocation, 1);
  bookAllocation(tables, allocation, 1);
  return allocation;
}

export function allocate(tables: Tables, lane: Lane, node: Node): Allocation {
  if (!isRoomy(node, lane.shape)) throw new Error(`Node ${node.id} has no room for ${lane.shape.key}.`);
  const id = tables.mint<AllocationId>();
  const bundle = (lane.shape.bundles && roomyBundle(node, lane.shape)) ?? null;
  lane.job.turn = tables.nextSerial++;
  return charge(
    tables,
    tables.allocations.add({ id, node, bundle, lane, lent: false, attempts: 0, waiting: 0, load: 0 }),
  );
}

export function deallocate(tables: Tables, allocation: Allocation): void {
  const { lane } = allocation;
  tables.allocations.delete(allocation);
  bookAllocation(tables, allocation, -1);
  count(allocation, -1);
  lane.open.delete(allocation);
  closeLaneIfIdle(tables, lane);
}

/** Lets nothing more queue behind it. */
export function seal(allocation: Allocation): void {
  if (allocation.lane.shape.concurrency > 1) return;
  allocation.load = Infinity;
  allocation.lane.open.delete(allocation);
}

function setLent(tables: Tables, allocation: Allocation, lent: boolean): void {
  bookAllocation(tables, allocation, -1);
  allocation.lent = lent;
  bookAllocation(tables, allocation, 1);
  tables.allocations.touch(allocation);
}

/** What only queues behind a waiting attempt comes back, so there one is enough. */
export function lendIfWaiting(tables: Tables, allocation: Allocation): void {
  const { lent, waiting, attempts, lane } = allocation;
  if (lent || waiting < (lane.shape.concurrency > 1 ? attempts : 1)) return;
  seal(allocation);
  setLent(tables, allocation, true);
}

/** Takes back what was lent, if it is free. */
export function reclaim(tables: Tables, allocation: Allocation): boolean {
  if (!allocation.lent) return true;
  if (!hasRoom(accountOf(allocation), allocation.lane.shape.demand.filter(isLendable))) return false;
  setLent(tables, allocation, false);
  return true;
}

/** Charges a bundle to a node, or with null takes it off its node. Nothing may be running in it. */
export function moveBundle(tables: Tables, bundle: Bundle, to: Node | null): void {
  const from = bundle.node;
  bundle.node = to;
  for (const [node, sign] of [
    [from, -1],
    [to, 1],
  ] as const) {
    if (!node) continue;
    node.bundles[sign === 1 ? "add" : "delete"](bundle);
    book(tables, node, node, bundle.demand, sign);
    reindexNode(tables, node);
  }
}
