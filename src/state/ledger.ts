// The books of all capacity. Nothing else changes what a node, a bundle or a quota has in use.
import type { AllocationId } from "../protocol/ids.js";
import { addAmounts, amountOf, byName, CPU, type Amounts } from "../protocol/resources.js";
import { NONE } from "./lists.js";
import { hasHeadroom, isOnlyLasting, type Books } from "./quotas.js";
import type { Account, Allocation, Bundle, Node } from "./records.js";
import { newAllocation } from "./rows.js";
import { capacityOf, freeOf, hasRoom, reindexNode, reindexRoom, roomyBundle, SLOT } from "./shapes.js";
import type { Editable } from "./table.js";
import type { Tables } from "./tables.js";
import { closeTaskSetIfIdle, type TaskSet } from "./task-sets.js";

/** What a waiting task gives back. It keeps its memory and its custom resources. */
function isLendable([name]: Amounts[number]): boolean {
  return name === CPU || name === SLOT;
}

/** What the allocation is charged now. */
export function chargeOf({ taskSet, lent }: Allocation): Amounts {
  return lent ? taskSet.shape.demand.filter((amount) => !isLendable(amount)) : taskSet.shape.demand;
}

/** Whether its charge does not end by itself: an actor's, or what a waiting task keeps. */
export function hasLastingCharge({ lent, taskSet }: Allocation): boolean {
  return lent || taskSet.shape.isLasting;
}

export function accountOf({ node, bundle }: Allocation): Account {
  return bundle ?? node;
}

function noteUse(tables: Tables, node: Node, sign: 1 | -1): void {
  const isPartlyUsed = (node.used.get(CPU) ?? 0) > 0 && freeOf(node, CPU) > 0;
  tables.partlyUsed[isPartlyUsed ? "add" : "delete"](node);
  if (sign === -1) tables.hasNewRoom = true;
  tables.hooks.nodeChanged(tables, node, "use");
  reindexRoom(tables, node);
}

/** All that an allocation is charged to. Its bundle, if it has one, is charged to the rest already. */
export function booksOf({ node, bundle, taskSet }: Allocation): Books[] {
  return bundle ? [bundle] : [node, ...taskSet.job.quotas];
}

function bookLasting(books: Books, amounts: Amounts, sign: 1 | -1): void {
  addAmounts(books.used, amounts, sign);
  addAmounts(books.lasting, amounts, sign);
}

/** Enters (1) or withdraws (-1) all that an allocation has in its present state. */
function book(tables: Tables, allocation: Allocation, sign: 1 | -1): void {
  const amounts = chargeOf(allocation);
  for (const books of booksOf(allocation)) {
    if (hasLastingCharge(allocation)) bookLasting(books, amounts, sign);
    else addAmounts(books.used, amounts, sign);
    if (allocation.isPreempted) addAmounts(books.leaving, amounts, sign);
    if (allocation.lent) books.lent += sign * amountOf(allocation.taskSet.shape.demand, CPU) || 0;
  }
  noteUse(tables, allocation.node, sign);
}

function count({ taskSet, bundle }: Allocation, sign: 1 | -1): void {
  taskSet.allocations += sign;
  if (bundle) bundle.allocations += sign;
}

/** Enters a new or a loaded allocation in the books. */
export function charge(tables: Tables, allocation: Allocation): Allocation {
  count(allocation, 1);
  book(tables, allocation, 1);
  return allocation;
}

export function allocate(tables: Tables, taskSet: TaskSet, node: Node): Allocation {
  const { shape, job } = taskSet;
  const bundle = shape.bundles && roomyBundle(node, shape);
  if (bundle === undefined || !hasRoom(bundle ?? node, shape.demand, shape.isLasting) || !hasHeadroom(taskSet, true))
    throw new Error(`Node ${node.id} or the quota of job ${job.id} has no room for ${shape.key}.`);
  const id = tables.mint<AllocationId>();
  const serial = tables.nextSerial++;
  for (const quota of job.quotas) quota.turn = serial;
  taskSet.servedAt = tables.now;
  return charge(tables, tables.allocations.add(newAllocation({ id, node, bundle, taskSet, serial })));
}

/** One like it, for an attempt that leaves it to wait. Its CPU is lent, so it needs no room. */
export function allocateBeside(tables: Tables, { node, bundle, taskSet, isPreempted }: Allocation): Allocation {
  const made = newAllocation({ id: tables.mint<AllocationId>(), node, bundle, taskSet, serial: tables.nextSerial++ });
  return charge(tables, Object.assign(tables.allocations.add(made), { lent: true, isPreempted, load: Infinity }));
}

export function deallocate(tables: Tables, allocation: Allocation): void {
  const { taskSet } = allocation;
  tables.allocations.delete(allocation);
  book(tables, allocation, -1);
  count(allocation, -1);
  taskSet.open.delete(allocation);
  closeTaskSetIfIdle(tables, taskSet);
}

/** Lets nothing more queue behind it. */
export function seal(allocation: Allocation): void {
  if (allocation.taskSet.shape.concurrency > 1) return;
  allocation.load = Infinity;
  allocation.taskSet.open.delete(allocation);
}

function change(
  tables: Tables,
  allocation: Allocation,
  fields: Partial<Pick<Allocation, "lent" | "isPreempted">>,
): void {
  book(tables, allocation, -1);
  book(tables, Object.assign(tables.allocations.edit(allocation), fields), 1);
}

/** It stays charged until its attempts have stopped. */
export function markPreempted(tables: Tables, allocation: Allocation): void {
  seal(allocation);
  change(tables, allocation, { isPreempted: true });
}

/** What only queues behind a waiting attempt comes back, so there one is enough. */
export function lendIfWaiting(tables: Tables, allocation: Allocation): void {
  const { lent, waiting, attempts, taskSet } = allocation;
  if (lent || waiting < (taskSet.shape.concurrency > 1 ? attempts : 1)) return;
  seal(allocation);
  change(tables, allocation, { lent: true });
}

/**
 * Takes back what was lent, if it is free. Where no task's end would free enough, it goes on once no other task computes:
 * the node has shrunk, or the CPU was an actor's, lent while its constructor waited.
 */
export function reclaim(tables: Tables, allocation: Allocation): boolean {
  if (!allocation.lent) return true;
  const account = accountOf(allocation);
  const isFree = ([name, amount]: Amounts[number]): boolean =>
    amount <= freeOf(account, name) || (name === CPU && isOnlyLasting(account));
  if (!allocation.taskSet.shape.demand.filter(isLendable).every(isFree)) return false;
  change(tables, allocation, { lent: false });
  return true;
}

/** Charges a bundle to a node and to its job, or with null takes it off its node. Nothing may be running in it. */
export function moveBundle(tables: Tables, bundle: Editable<Bundle>, to: Node | null): void {
  const from = bundle.node;
  const quotas = tables.jobs.get(bundle.group.handle.job)?.quotas ?? NONE;
  bundle.node = to;
  for (const [node, sign] of [
    [from, -1],
    [to, 1],
  ] as const) {
    if (!node) continue;
    node.bundles[sign === 1 ? "add" : "delete"](bundle);
    for (const books of [node, ...quotas]) bookLasting(books, bundle.demand, sign);
    noteUse(tables, node, sign);
    reindexNode(tables, node);
  }
}

/** Gives a node what operators have said about its name. What runs there goes on, even if it no longer fits. */
export function applySettings(tables: Tables, node: Node): void {
  const { profile } = node;
  const { isDrained = null, capacity = NONE, foreign = NONE } = tables.nodeSettings.get(profile.name) ?? {};
  for (const [, amounts] of node.foreign) bookLasting(node, amounts, -1);
  for (const [, amounts] of foreign) bookLasting(node, amounts, 1);
  node.foreign = foreign;
  node.offers = byName(new Map([...profile.capacity, ...capacity]));
  node.capacity = capacityOf(node.offers);
  node.isDrained = isDrained ?? profile.isDrained ?? false;
  noteUse(tables, node, -1);
  reindexNode(tables, node);
}

export function totalCapacityOf(tables: Tables): ReadonlyMap<string, number> {
  const sum = (total: Map<string, number>, node: Node): Map<string, number> => addAmounts(total, node.capacity);
  return (tables.totalCapacity ??= [...tables.nodes.values()].reduce(sum, new Map()));
}
