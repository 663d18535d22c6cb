// Indexes nodes by the shapes that fit them, so that a shape that fits nowhere costs nothing.
import type { NodeProfile } from "../protocol/messages.js";
import { amountOf, CPU, ONE } from "../protocol/resources.js";
import type { Amounts, Labels } from "../protocol/resources.js";
import type { Node, Shape } from "./records.js";
import type { Tables } from "./tables.js";

/** Charged to tasks that ask for no CPU, each of which still needs a process. No user's resource has a colon. */
export const SLOT = ":slot";
const SLOTS_PER_CPU = 4;
/** Unused shapes are kept for the next call, up to this many shapes in all. */
const KEPT_SHAPES = 64;

export interface Needs {
  readonly demand: Amounts;
  readonly labels: Labels;
}

export function capacityOf({ capacity }: NodeProfile): Map<string, number> {
  return new Map([...capacity, [SLOT, SLOTS_PER_CPU * Math.max(1, Math.ceil(amountOf(capacity, CPU) / ONE))]]);
}

export function shapeKey({ demand, labels }: Needs): string {
  return JSON.stringify([demand, labels]);
}

export function hasRoom(node: Node, demand: Amounts): boolean {
  return demand.every(([name, amount]) => (node.used.get(name) ?? 0) + amount <= (node.capacity.get(name) ?? 0));
}

export function hasLabels(node: Node, labels: Labels): boolean {
  return labels.every(([name, value]) => node.profile.labels.some((has) => has[0] === name && has[1] === value));
}

export function isCapable(node: Node, shape: Shape): boolean {
  const large = shape.demand.every(([name, amount]) => amount <= (node.capacity.get(name) ?? 0));
  return node.state === "alive" && large && hasLabels(node, shape.labels);
}

/** Attempts that come back from `get` go ahead of new work. */
export function isRoomy(node: Node, shape: Shape): boolean {
  return shape.capable.has(node) && node.resuming.size === 0 && hasRoom(node, shape.demand);
}

function index(node: Node, shape: Shape): void {
  if (isCapable(node, shape)) shape.capable.add(node);
  else shape.capable.delete(node);
  if (isRoomy(node, shape)) shape.roomy.add(node);
  else shape.roomy.delete(node);
}

/** Call when a node joins, drains or goes. */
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

export function shapeFor(tables: Tables, needs: Needs, key = shapeKey(needs)): Shape {
  const known = tables.shapes.get(key);
  if (known) return known;
  const asked = needs.demand.filter(([name]) => name !== SLOT);
  const demand: Amounts = amountOf(asked, CPU) > 0 ? asked : [...asked, [SLOT, 1]];
  const shape: Shape = { key, demand, labels: needs.labels, capable: new Set(), roomy: new Set(), lanes: 0 };
  for (const node of tables.nodes.values()) index(node, shape);
  tables.shapes.set(key, shape);
  return shape;
}

export function leaveShape(tables: Tables, shape: Shape): void {
  if (--shape.lanes === 0 && tables.shapes.size > KEPT_SHAPES) tables.shapes.delete(shape.key);
}
