// Which node a task should run on, given where its large inputs are.
import type { Millis } from "../protocol/ids.js";
import type { Placed } from "../protocol/views.js";
import { firstFew, NONE } from "../state/lists.js";
import { blobsBehind, sizeOf } from "../state/objects.js";
import type { Allocation, Node, ObjectRecord, Ready, Task } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { TaskSet } from "../state/task-sets.js";

/** Moving 25 MB is worth a second of waiting: less than a network carries, since a fetch also costs S3, a disk and a CPU. */
const BYTES_PER_MILLI = 25_000;
/** How many times longer a task waits for a holder when the node that it would move to is uploading. */
const UPLOAD_PATIENCE = 4;
/** A shorter wait is not worth a timer. */
const LEAST_LINGER: Millis = 5;
/** How many inputs, holders of each, quiet nodes and attempts are looked at, so that a choice takes constant time. */
const SAMPLE = 8;

type Placement = { node: Node } | { lingerUntil: Millis };

/** One fetch serves every task that reads the object there. Sharing out its cost keeps a common input from making a hot spot. */
function costOf(blob: ObjectRecord): number {
  return sizeOf(blob.state) / Math.max(1, blob.pins);
}

function fetchCost(blobs: readonly ObjectRecord[], node: Node): number {
  return blobs.reduce((sum, blob) => (node.copies.has(blob) ? sum : sum + costOf(blob)), 0);
}

function holdersOfLargest(blobs: readonly ObjectRecord[]): Node[] {
  const largest = blobs.toSorted((a, b) => costOf(b) - costOf(a)).slice(0, SAMPLE);
  return [...new Set(largest.flatMap(({ state }) => (state.kind === "blob" ? state.copies.slice(0, SAMPLE) : [])))];
}

/** Lower for the node that the partition's policy prefers. */
function rankOf(tables: Tables): (node: Node) => number {
  const { nodeSort, weights } = tables.nodeOrder;
  const sign = nodeSort === "fair" ? 1 : -1;
  return ({ used, capacity }) =>
    sign *
    weights.reduce((sum, [name, weight]) => sum + (weight * (used.get(name) ?? 0)) / (capacity.get(name) || 1), 0);
}

/** A few nodes with room: the quietest, and for `binpacking` also some that are partly used. */
function sampleOf(tables: Tables, roomy: Set<Node>): Node[] {
  if (tables.nodeOrder.nodeSort !== "binpacking") return firstFew(roomy, SAMPLE);
  return [
    ...firstFew(tables.partlyUsed, SAMPLE * SAMPLE).filter((node) => roomy.has(node)),
    ...firstFew(roomy, SAMPLE),
  ];
}

function least<Item>(items: Iterable<Item>, ...measures: ((item: Item) => number)[]): Item | undefined {
  let best: Item | undefined;
  const beats = (a: Item, b: Item): boolean => measures.reduce((by, measure) => by || measure(a) - measure(b), 0) < 0;
  for (const item of items) if (best === undefined || beats(item, best)) best = item;
  return best;
}

/** Such a node only looks idle: its outputs' readers are about to be ready, and would have to move if it were taken. */
function isUploading({ attempts }: Node): boolean {
  return firstFew(attempts, SAMPLE).some(({ allocation }) => allocation === null);
}

export function hasInputs(node: Node, task: Task): boolean {
  return blobsBehind(task.inputs).every((blob) => node.copies.has(blob));
}

/** The nodes that hold the most of a ready task's inputs. When one has room, the task goes ahead of others. */
export function nodesNear(tables: Tables, task: Task): readonly Node[] {
  const blobs = blobsBehind(task.inputs);
  if (blobs.length === 0 || tables.policy.algorithm === "naive") return NONE;
  const costs = holdersOfLargest(blobs).map((node) => ({ node, cost: fetchCost(blobs, node) }));
  const lowest = Math.min(...costs.map(({ cost }) => cost));
  return costs.filter(({ cost }) => cost === lowest).map(({ node }) => node);
}

/**
 * The ready task whose inputs a busy node should fetch meanwhile. A wrong guess moves bytes for nothing, so it is one
 * that lacks only inputs that no node has.
 */
export function nextToFetchFor(tables: Tables, taskSet: TaskSet, node: Node): Ready | undefined {
  if (tables.policy.algorithm === "naive" || taskSet.ready === 0 || taskSet.shape.roomy.size > 0) return undefined;
  const lacking = ({ task }: Ready): ObjectRecord[] =>
    blobsBehind(task.inputs).filter((blob) => !node.copies.has(blob));
  const near = taskSet.near.get(node)?.peek();
  const isUnclaimed = ({ state }: ObjectRecord): boolean => state.kind === "blob" && state.copies.length === 0;
  const next = near ?? taskSet.queue.firstFew(SAMPLE).find((entry) => lacking(entry).every(isUnclaimed));
  const missing = next ? lacking(next) : NONE;
  return missing.every(isUnclaimed) && missing.length > 0 && missing.length <= SAMPLE ? next : undefined;
}

/** The task's shape must have room on some node. */
export function place(tables: Tables, { task, taskSet, since }: Ready): Placement {
  const { roomy, capable } = taskSet.shape;
  if (tables.policy.algorithm === "naive") return { node: least(roomy, ({ joined }) => joined) as Node };
  const blobs = blobsBehind(task.inputs);
  if (blobs.length === 0) return { node: least(sampleOf(tables, roomy), rankOf(tables)) as Node };

  const holders = holdersOfLargest(blobs).filter((node) => capable.has(node));
  const cost = (node: Node): number => fetchCost(blobs, node);
  const node = least(
    [...holders.filter((holder) => roomy.has(holder)), ...sampleOf(tables, roomy)],
    cost,
    rankOf(tables),
  ) as Node;
  // Wait for a busy holder as long as the fetch is worth. At worst that doubles the cost of the better choice.
  const fetchMillis = (cost(node) - Math.min(...holders.map(cost))) / BYTES_PER_MILLI;
  const patience = isUploading(node) ? UPLOAD_PATIENCE * fetchMillis : fetchMillis;
  return since + patience - tables.now >= LEAST_LINGER ? { lingerUntil: since + patience } : { node };
}

/** Why a task that is about to join this allocation goes to its node. */
export function whyThere(tables: Tables, task: Task, { node, taskSet, bundle, attempts }: Allocation): Placed {
  if (attempts > 0) return "queued";
  if (bundle) return "bundle";
  if (taskSet.shape.capable.size === 1) return "only";
  if (tables.policy.algorithm === "naive") return "first";
  if (blobsBehind(task.inputs).length === 0) return "room";
  return hasInputs(node, task) ? "inputs" : "nearest";
}
