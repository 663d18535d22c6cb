// Finds nodes for all of a group's bundles that have none, or for none of them.
import { addAmounts, amountOf, CPU, MEMORY, type Amounts } from "../../protocol/resources.js";
import type { Bundle, Node } from "../../state/records.js";
import { isOpen, spareOf } from "../../state/shapes.js";
import type { Group, GroupTables } from "./state.js";

type Plan = Map<Bundle, Node>;
/** How much of a resource a node has to give. */
type Supply = (node: Node, resource: string) => number;

export const FREE: Supply = (node, resource) => spareOf(node, resource, true);
export const WHOLE: Supply = (node, resource) => node.capacity.get(resource) ?? 0;

function fits(supply: Supply, node: Node, demand: Amounts, taken?: Map<string, number>): boolean {
  return demand.every(([name, amount]) => amount + (taken?.get(name) ?? 0) <= supply(node, name));
}

/** Each bundle in turn goes to the node with room that has the lowest `rank` for the bundles it has so far. */
function greedily(group: Group, bundles: Bundle[], nodes: Node[], supply: Supply, rank: 1 | -1): Plan | undefined {
  const plan: Plan = new Map();
  const states = nodes.map((node) => ({
    node,
    taken: new Map<string, number>(),
    count: [...node.bundles].filter((bundle) => bundle.group === group).length,
  }));
  for (const bundle of bundles) {
    let best: (typeof states)[number] | undefined;
    for (const state of states) {
      if ((!best || rank * state.count < rank * best.count) && fits(supply, state.node, bundle.demand, state.taken))
        best = state;
    }
    if (!best) return undefined;
    addAmounts(best.taken, bundle.demand);
    best.count++;
    plan.set(bundle, best.node);
  }
  return plan;
}

/** A matching, since a greedy choice may give the only large node to a small bundle. */
function apart(bundles: Bundle[], nodes: Node[], supply: Supply): Plan | undefined {
  const guests = new Map<Node, Bundle>();
  function seat(bundle: Bundle, asked: Set<Node>): boolean {
    const suitable = nodes.filter((node) => !asked.has(node) && fits(supply, node, bundle.demand));
    for (const node of suitable) asked.add(node);
    const node =
      suitable.find((each) => !guests.has(each)) ?? suitable.find((each) => seat(guests.get(each) as Bundle, asked));
    if (node) guests.set(node, bundle);
    return node !== undefined;
  }
  if (bundles.length > nodes.length || !bundles.every((bundle) => seat(bundle, new Set()))) return undefined;
  return new Map([...guests].map(([node, bundle]) => [bundle, node]));
}

/** Bundles with rarer or larger needs go first. */
function byDifficulty({ demand: a }: Bundle, { demand: b }: Bundle): number {
  return b.length - a.length || amountOf(b, CPU) - amountOf(a, CPU) || amountOf(b, MEMORY) - amountOf(a, MEMORY);
}

export function planGroup(tables: GroupTables, group: Group, supply: Supply): Plan | undefined {
  const bundles = group.bundles.filter(({ node }) => !node).sort(byDifficulty);
  const used = new Set(group.bundles.map(({ node }) => node));
  const nodes = [...tables.nodes.values()].filter(isOpen);
  const unused = nodes.filter((node) => !used.has(node));
  const packed = (among: Node[]): Plan | undefined => greedily(group, bundles, among, supply, -1);
  const together = (among: Node[]): Plan | undefined => {
    for (const node of among) {
      const plan = packed([node]);
      if (plan) return plan;
    }
    return undefined;
  };
  // A large bundle on the first node with room may spoil the only one that two others could share.
  const anyhow = (): Plan | undefined =>
    packed(nodes) ?? packed([...nodes].sort((a, b) => supply(a, CPU) - supply(b, CPU)));
  switch (group.strategy) {
    case "strict-pack":
      return together(nodes);
    case "strict-spread":
      return apart(bundles, unused, supply);
    case "pack":
      return together([...nodes.filter((node) => used.has(node)), ...unused]) ?? anyhow();
    case "spread":
      return apart(bundles, unused, supply) ?? greedily(group, bundles, nodes, supply, 1) ?? anyhow();
  }
}
