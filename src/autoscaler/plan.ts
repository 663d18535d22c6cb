// Decides which nodes to start and which should go. It has no I/O and no clock.
import type { Millis } from "../protocol/ids.js";
import { addAmounts, type Amounts, CPU, parseAmount } from "../protocol/resources.js";
import type { Demand, Wanted } from "../protocol/views.js";
import { ACTOR, capacityOf, SLOT } from "../state/shapes.js";
import { describeGroup, describeShape } from "./describe.js";
import type { NodeType } from "./node-types.js";
import { emptyBin, hardestFirst, Packing, wasteOf } from "./packing.js";
import type { Allowance, Bin, GroupNeed, Need, Offer } from "./packing.js";

export type NodeView = Demand["nodes"][number];

/** One of the autoscaler's own nodes. All count against the bounds. */
export interface Member {
  name: string;
  type: string;
  /** One that is `draining` can be had back. One that is `lost` or `leaving` is not counted on. */
  phase: "starting" | "running" | "draining" | "leaving" | "lost";
}

interface Policy {
  types: (Offer & Pick<NodeType, "min" | "max">)[];
  max: number;
  idle: Millis;
}

interface Plan {
  /** A type's name for each new node. */
  start: string[];
  /** The names of the nodes that should go. */
  stop: string[];
  /** What could not run even if every node that the bounds allow were there and empty. */
  unfit: string[];
}

function amountsOf(plain: Record<string, number>): Amounts {
  return Object.entries(plain).map(([name, amount]) => [name, parseAmount(name, amount, name)]);
}

function needOf({ resources, labels, count, isActor }: Wanted): Need {
  const process: Amounts = isActor ? [[ACTOR, 1]] : resources[CPU] ? [] : [[SLOT, 1]];
  return { demand: [...amountsOf(resources), ...process], labels: Object.entries(labels), count, isLasting: !!isActor };
}

function groupOf(group: Demand["groups"][number]): GroupNeed {
  return { ...group, bundles: group.bundles.map(amountsOf) };
}

function binOf({ id, name, resources, labels, slots, actors, lent }: NodeView): Bin {
  const of = (field: "total" | "used"): Amounts =>
    Object.entries(resources).map(([key, each]) => [key, parseAmount(key, Math.max(0, each[field]), key)]);
  const offer = { name, amounts: of("total"), labels: Object.entries(labels) };
  const free = addAmounts(capacityOf(offer.amounts), [...of("used"), [SLOT, slots], [ACTOR, actors]], -1);
  return { id, name, offer, free, lent: parseAmount(CPU, lent, CPU), isUsed: false };
}

function emptied(bin: Bin): Bin {
  return { ...bin, ...emptyBin(bin.offer) };
}

function allowanceOf({ types, max }: Policy, members: Member[], failing: ReadonlySet<string>): Allowance {
  const left = (type: Policy["types"][number]): number => type.max - members.filter((m) => m.type === type.name).length;
  return { byType: new Map(types.map((type) => [type, left(type)])), total: max - members.length, failing };
}

interface Candidate extends Member {
  /** Undefined if it cannot take work. */
  bin: Bin | undefined;
  /** -1 while it has work or is starting. */
  idleFor: Millis;
}

/** Those that stay or are on their way, the most worth keeping first. */
function candidatesOf({ types }: Policy, nodes: NodeView[], members: Member[]): Candidate[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const candidates = members.flatMap((member): Candidate | [] => {
    const { name, phase } = member;
    const [node, type] = [byName.get(name), types.find((each) => each.name === member.type)];
    if (phase === "starting") return { ...member, bin: type && { ...emptyBin(type), name }, idleFor: -1 };
    if (!node || node.state === "draining" || phase === "leaving" || phase === "lost") return [];
    // An operator's drain is not the autoscaler's to undo.
    const isOpen = node.state === "alive" || phase === "draining";
    return { ...member, bin: isOpen ? binOf(node) : undefined, idleFor: node.idleFor ?? -1 };
  });
  const rank = ({ bin, idleFor, phase }: Candidate): number =>
    !bin ? Number.MAX_SAFE_INTEGER : phase === "starting" ? 1 : idleFor < 0 ? 0 : 2 + wasteOf(bin.offer, []);
  return candidates.sort((a, b) => rank(a) - rank(b) || a.idleFor - b.idleFor);
}

/** Those for which the bounds have room, which is all of them unless the bounds have been lowered. */
function withinBounds({ types, max }: Policy, candidates: Candidate[]): Candidate[] {
  const counts = new Map<string, number>();
  const isWithin = ({ type }: Candidate): boolean =>
    (addAmounts(counts, [[type, 1]]).get(type) as number) <= (types.find(({ name }) => name === type)?.max ?? max);
  return candidates.filter(isWithin).slice(0, max);
}

function unfitOf(policy: Policy, { unmet, groups, minimum }: Demand, others: Bin[]): string[] {
  const atBest = (): Packing => new Packing(others.map(emptied), allowanceOf(policy, [], new Set()));
  const shapes = [...unmet, ...minimum].filter((wanted) => !atBest().place({ ...needOf(wanted), count: 1 }));
  const whole = groups.filter((group) => !atBest().placeGroup(groupOf(group)));
  return [...new Set([...shapes.map(describeShape), ...whole.map(describeGroup)])];
}

/** No node is started of the types that are `failing`. */
export function plan(policy: Policy, demand: Demand, members: Member[], failing: ReadonlySet<string>): Plan {
  const own = new Set(members.map(({ name }) => name));
  const others = demand.nodes.filter(({ name, state }) => state === "alive" && !own.has(name)).map(binOf);
  const candidates = candidatesOf(policy, demand.nodes, members);
  const allowed = withinBounds(policy, candidates);
  // Plain nodes are filled first, which leaves the special ones to the work that needs them.
  const bins = [...others, ...allowed.flatMap(({ bin }) => bin ?? [])];
  bins.sort((a, b) => wasteOf(a.offer, []) - wasteOf(b.offer, []));
  const work = new Packing(bins, allowanceOf(policy, members, failing));

  for (const type of policy.types) {
    const there = allowed.filter((each) => each.type === type.name && each.bin);
    for (let index = 0; index < type.min; index++) {
      const bin = there[index]?.bin ?? work.open(type);
      if (bin) bin.isUsed = true;
    }
  }
  for (const group of demand.groups) work.placeGroup(groupOf(group));
  for (const need of demand.unmet.map(needOf).sort(hardestFirst)) work.place(need);

  // The minimum counts room whether it is used or not. Nodes that stay anyway are counted first.
  const staying = new Set(allowed.filter(({ idleFor }) => idleFor < 0).map(({ name }) => name));
  const isSpare = ({ name = "", isUsed }: Bin): number => Number(own.has(name) && !isUsed && !staying.has(name));
  const reserve = new Packing(work.bins.toSorted((a, b) => isSpare(a) - isSpare(b)).map(emptied), work.allowance);
  for (const need of demand.minimum.map(needOf).sort(hardestFirst)) reserve.place(need);

  const needed = new Set([...work.bins, ...reserve.bins].filter(({ isUsed }) => isUsed).map(({ name }) => name));
  const kept = new Set(allowed.filter(({ name, idleFor }) => needed.has(name) || idleFor < policy.idle));
  return {
    start: reserve.bins.filter(({ name }) => name === undefined).map(({ offer }) => offer.name),
    stop: candidates.filter((each) => each.phase !== "starting" && !kept.has(each)).map(({ name }) => name),
    unfit: unfitOf(policy, demand, others),
  };
}
