// Indexes nodes by the shapes that fit them, so that a shape that fits nowhere costs nothing.
import type { TaskSpec } from "../protocol/options.js";
import { isForeign } from "../protocol/spec-traits.js";
import { amountOf, CPU, MEMORY, ONE, type Amounts, type Labels } from "../protocol/resources.js";
import { MIB } from "../protocol/units.js";
import { bundleOwnerAt } from "./handles.js";
import type { Account, Bundle, Node, Shape } from "./records.js";
import type { Tables } from "./tables.js";
import type { Millis } from "../protocol/ids.js";

/** Charged to tasks that ask for no CPU, each of which still needs a process. No user's resource has a colon. */
export const SLOT = ":slot";
export const SLOTS_PER_CPU = 4;
/** Unused shapes are kept for the next call, up to this many shapes in all. */
const KEPT_SHAPES = 64;
/** A node that lacked a function may be tried again after this long, since its program may have been replaced. */
const LACK_MEMORY: Millis = 60_000;

/** Charged to each actor for its process instead, so that actors do not take the place of such tasks. */
export const ACTOR = ":actor";
const MEMORY_PER_ACTOR = 64 * MIB;
export const LEAST_ACTORS = 64;

/** What tells one shape from another. As JSON it is the shape's key, which allocations store. */
export type Needs = [
  demand: Amounts,
  labels: Labels,
  more?: {
    group?: TaskSpec["group"];
    life?: true;
    shared?: [concurrency: number, task: string, code: string];
    /** Each function in another language has its own shape, since not every node may have it. */
    foreign?: [task: string, code: string];
  },
];

export function needsOf(spec: TaskSpec, alone = false): Needs {
  const { name, code, demand, labels, group, life, concurrency } = spec;
  if (life) return [demand, labels, { group, life: true }];
  if (concurrency && !alone) return [demand, labels, { group, shared: [concurrency, name, code] }];
  if (isForeign(spec)) return [demand, labels, { group, foreign: [name, code] }];
  return group ? [demand, labels, { group }] : [demand, labels];
}

export function capacityOf(amounts: Amounts): Map<string, number> {
  return new Map([
    ...amounts,
    [SLOT, SLOTS_PER_CPU * Math.max(1, Math.ceil(amountOf(amounts, CPU) / ONE))],
    [ACTOR, Math.max(LEAST_ACTORS, Math.floor(amountOf(amounts, MEMORY) / MEMORY_PER_ACTOR))],
  ]);
}

/** What `isLasting` may not have a CPU that is only lent: its owner would never get it back. */
export function freeOf({ capacity, used, lent }: Account, name: string, isLasting = false): number {
  return (capacity.get(name) ?? 0) - (used.get(name) ?? 0) - (isLasting && name === CPU ? lent : 0);
}

/** What is free and not reserved. */
export function spareOf(account: Account, name: string, isLasting: boolean): number {
  return freeOf(account, name, isLasting) - (account.held.get(name) ?? 0);
}

export function hasRoom(account: Account, demand: Amounts, isLasting = false): boolean {
  return demand.every(([name, amount]) => amount <= freeOf(account, name, isLasting));
}

export function isLargeEnough({ capacity }: Account, demand: Amounts): boolean {
  return demand.every(([name, amount]) => amount <= (capacity.get(name) ?? 0));
}

export function hasLabels(node: Node, labels: Labels): boolean {
  return labels.every(([name, value]) => node.profile.labels.some((has) => has[0] === name && has[1] === value));
}

export function isOpen({ state, isDrained }: Node): boolean {
  return state === "alive" && !isDrained;
}

function findBundle(node: Node, shape: Shape, suits: (bundle: Bundle) => boolean): Bundle | undefined {
  for (const bundle of node.bundles)
    if (shape.bundles?.has(bundle) && !bundle.group.isRemoved && suits(bundle)) return bundle;
  return undefined;
}

export function isCapable(node: Node, shape: Shape): boolean {
  if (shape.lacking?.nodes.has(node)) return false;
  const suits = (account: Account): boolean => isLargeEnough(account, shape.demand);
  const large = shape.bundles ? findBundle(node, shape, suits) !== undefined : suits(node);
  // A drained node keeps what it has, and that includes its bundles.
  return (shape.bundles ? node.state === "alive" : isOpen(node)) && large && hasLabels(node, shape.labels);
}

/** Attempts that come back from `get` go ahead of new work. */
function takes(account: Account, shape: Shape): boolean {
  return (
    account.resuming.size === 0 &&
    shape.demand.every(([name, amount]) => amount <= spareOf(account, name, shape.isLasting))
  );
}

/** For a shape in a group, a bundle on this node that has room for it. */
export function roomyBundle(node: Node, shape: Shape): Bundle | undefined {
  return findBundle(node, shape, (bundle) => takes(bundle, shape));
}

export function isRoomy(node: Node, shape: Shape): boolean {
  return shape.capable.has(node) && (shape.bundles ? roomyBundle(node, shape) !== undefined : takes(node, shape));
}

function index(node: Node, shape: Shape): void {
  if (isCapable(node, shape)) shape.capable.add(node);
  else shape.capable.delete(node);
  if (isRoomy(node, shape)) shape.roomy.add(node);
  else shape.roomy.delete(node);
}

/** Call when a node joins, drains or goes, and when its bundles change. */
export function reindexNode(tables: Tables, node: Node): void {
  for (const shape of tables.shapes.values()) index(node, shape);
}

/** Call when a node's use changes. It moves to the back, so the first roomy nodes have been quiet the longest. */
export function reindexRoom(tables: Tables, node: Node): void {
  for (const shape of tables.shapes.values()) {
    shape.roomy.delete(node);
    if (isRoomy(node, shape)) shape.roomy.add(node);
  }
}

export function shapeFor(tables: Tables, needs: Needs, key = JSON.stringify(needs)): Shape {
  const known = tables.shapes.get(key);
  if (known) return known;
  const [asked, labels, { group, life, shared } = {}] = needs;
  const all = (group && bundleOwnerAt(tables, group.id)?.bundles) ?? [];
  const shape: Shape = {
    key,
    demand: life ? [...asked, [ACTOR, 1]] : amountOf(asked, CPU) > 0 ? asked : [...asked, [SLOT, 1]],
    labels,
    concurrency: shared?.[0] ?? 1,
    isLasting: life === true,
    bundles: group ? new Set(all.filter(({ index }) => (group.bundle ?? index) === index)) : null,
    capable: new Set(),
    roomy: new Set(),
    lacking: null,
    taskSets: 0,
  };
  for (const node of tables.nodes.values()) index(node, shape);
  tables.shapes.set(key, shape);
  return shape;
}

/** Keeps the shape's tasks from a node that lacks their function. False if no other could have it. */
export function avoidNode(tables: Tables, shape: Shape, node: Node): boolean {
  if (shape.capable.size <= Number(shape.capable.has(node))) return false;
  (shape.lacking ??= { nodes: new WeakSet(), since: tables.now }).nodes.add(node);
  index(node, shape);
  return true;
}

export function leaveShape(tables: Tables, shape: Shape): void {
  const isStale = shape.lacking !== null && tables.now - shape.lacking.since > LACK_MEMORY;
  if (--shape.taskSets === 0 && (shape.bundles || isStale || tables.shapes.size > KEPT_SHAPES))
    tables.shapes.delete(shape.key);
}
