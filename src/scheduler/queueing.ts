// Queues short tasks behind allocations.
import type { Millis } from "../protocol/ids.js";
import { amountOf, CPU, ONE } from "../protocol/resources.js";
import { canRead } from "../state/credit.js";
import { accountOf } from "../state/ledger.js";
import { firstFew, NONE } from "../state/lists.js";
import { allows, isOverdrawn } from "../state/quotas.js";
import type { Allocation, Node, Sender } from "../state/records.js";
import { freeOf, SLOTS_PER_CPU } from "../state/shapes.js";
import type { Tables } from "../state/tables.js";
import { headOf, outranks, type TaskSet } from "../state/task-sets.js";
import type { Decision } from "./decisions.js";
import { expectedOn } from "./durations.js";

/** Work queued behind an allocation covers this much: the time for which results are gathered, and a slow round trip. */
const QUEUE_MILLIS: Millis = 150;

/** Whether other work than its own task set's wants the room. */
export function isWanted(tables: Tables, allocation: Allocation): boolean {
  return accountOf(allocation).resuming.size > 0 || hasRivals(tables, allocation);
}

/** The same, apart from attempts that come back from `get`. */
function hasRivals(tables: Tables, allocation: Allocation): boolean {
  const { node, taskSet, bundle } = allocation;
  const account = accountOf(allocation);
  if (!taskSet.shape.capable.has(node) || bundle?.group.isRemoved) return true;
  if (allocation.isPreempted || taskSet.shape.demand.some(([name]) => freeOf(account, name) < 0)) return true;
  if (!bundle && taskSet.job.limits.some(isOverdrawn)) return true;
  if (!bundle && firstFew(tables.hooks.awaitedRoom(tables) || NONE, 1).length > 0) return true;
  for (const other of tables.backlog) {
    const competes = bundle ? other.shape.bundles?.has(bundle) : !other.shape.bundles;
    if (other === taskSet || !competes || other.shape.capable.size === 0) continue;
    // One that its own quota holds back gains nothing, unless this allocation counts against that quota.
    const short = bundle
      ? NONE
      : other.job.limits.filter((quota) => !allows(quota, other.shape.demand, other.shape.isLasting));
    if (short.length > 0 ? short.every((quota) => taskSet.job.limits.includes(quota)) : other.shape.capable.has(node))
      return true;
  }
  return false;
}

export function isFull({ taskSet, load, attempts }: Allocation): boolean {
  const { concurrency, demand } = taskSet.shape;
  if (concurrency > 1) return attempts >= concurrency;
  // Allocations that share a CPU share its queue too, or all else on the node would wait that many times as long.
  const cpus = Math.min(1, Math.max(amountOf(demand, CPU) / ONE, 1 / SLOTS_PER_CPU));
  return load >= cpus * QUEUE_MILLIS && attempts > 1;
}

function* fill(tables: Tables, allocation: Allocation, share: number): Generator<Decision> {
  const { taskSet, node } = allocation;
  const sender = tables.senders.get(node.id) as Sender;
  for (let count = 0; count < share && canRead(tables, sender); count++) {
    if (isFull(allocation)) return void taskSet.open.delete(allocation);
    const head = headOf(tables, taskSet);
    if (head && tables.hooks.isAhead(tables, head.task)) return;
    const near = taskSet.near.get(node)?.peek();
    const entry = near && !outranks(head, near) ? near : head;
    // A task that cannot queue is waiting for room of its own, which it would never get behind a refilled queue.
    if (entry && taskSet.shape.concurrency === 1 && expectedOn(node, entry.task) === Infinity)
      return yield { kind: "seal", allocation };
    if (!entry) return;
    yield { kind: "queue", entry, allocation };
  }
}

/**
 * Short tasks queue behind allocations, which hides the round trip between one task's end and the next's start.
 * Tasks with a `concurrency` join them in the same way.
 */
export function* queueTasks(
  tables: Tables,
  taskSet: TaskSet,
  isNew: (allocation: Allocation) => boolean,
): Generator<Decision> {
  const share = taskSet.shape.concurrency > 1 ? taskSet.ready : Math.ceil(taskSet.ready / taskSet.open.size);
  for (const allocation of taskSet.open) {
    if (taskSet.ready === 0) return;
    const wanted = isWanted(tables, allocation);
    if (!allocation.lent && (!wanted || isNew(allocation))) yield* fill(tables, allocation, share);
    if (wanted) yield { kind: "seal", allocation };
  }
}

/** For one step: the allocations in whose queues attempts that come back from `get` may have their turn. */
export class OpenQueues {
  private readonly known = new Map<TaskSet, Map<Node, Allocation[]>>();

  constructor(private readonly tables: Tables) {}

  add(allocation: Allocation): void {
    const { taskSet, node } = allocation;
    const byNode = this.known.get(taskSet);
    if (byNode && !hasRivals(this.tables, allocation)) byNode.set(node, [...(byNode.get(node) ?? NONE), allocation]);
  }

  /** Of the same task set, on the same node. */
  shortestBeside({ taskSet, node }: Allocation): Allocation | undefined {
    if (!this.known.has(taskSet)) {
      this.known.set(taskSet, new Map());
      for (const allocation of taskSet.open) this.add(allocation);
    }
    let shortest: Allocation | undefined;
    for (const each of this.known.get(taskSet)?.get(node) ?? NONE)
      if (!isFull(each) && each.load < (shortest?.load ?? Infinity)) shortest = each;
    return shortest;
  }
}
