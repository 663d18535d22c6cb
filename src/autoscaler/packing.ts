// Puts work on nodes that are there, and on new ones of the types that suit it best.
import type { Strategy } from "../protocol/requests.js";
import { addAmounts, amountOf, type Amounts, CPU, type Labels, MEMORY } from "../protocol/resources.js";
import { capacityOf } from "../state/shapes.js";
import type { NodeType } from "./node-types.js";

export type Offer = Pick<NodeType, "name" | "amounts" | "labels">;

export interface Need {
  demand: Amounts;
  labels: Labels;
  count: number;
  /** An actor or a bundle, which cannot have a CPU that is only lent. */
  isLasting: boolean;
}

export interface GroupNeed {
  strategy: Strategy;
  bundles: Amounts[];
  /** The ids of the nodes that have its other bundles. */
  nodes: string[];
}

/** A node, with the room that is left on it. */
export interface Bin {
  /** Undefined until it has joined. */
  readonly id?: string;
  readonly offer: Offer;
  /** One that has no name is yet to be started. */
  readonly name?: string;
  free: ReadonlyMap<string, number>;
  lent: number;
  isUsed: boolean;
}

/** How many more nodes may be started, by type and in all, and the types that cannot be for now. */
export interface Allowance {
  byType: Map<Offer, number>;
  total: number;
  failing: ReadonlySet<string>;
}

export function emptyBin(offer: Offer): Bin {
  return { offer, free: capacityOf(offer.amounts), lent: 0, isUsed: false };
}

function isSpecial([name, amount]: Amounts[number]): boolean {
  return amount > 0 && name !== CPU && name !== MEMORY && !name.startsWith(":");
}

/** How many of its special resources the work would leave unused. */
export function wasteOf({ amounts }: Offer, demand: Amounts): number {
  return amounts.filter((each) => isSpecial(each) && amountOf(demand, each[0]) === 0).length;
}

function bySize(a: Amounts, b: Amounts): number {
  const special = (amounts: Amounts): number => amounts.filter(isSpecial).reduce((sum, [, amount]) => sum + amount, 0);
  return special(a) - special(b) || amountOf(a, CPU) - amountOf(b, CPU) || amountOf(a, MEMORY) - amountOf(b, MEMORY);
}

/** What few nodes can take goes first, so that the rest fills the gaps. */
export function hardestFirst(a: Need, b: Need): number {
  const rarity = ({ demand, labels }: Need): number => demand.filter(isSpecial).length + labels.length;
  return rarity(b) - rarity(a) || bySize(b.demand, a.demand);
}

/** How many of them it can take. */
function roomFor({ offer, free, lent }: Bin, { demand, labels, count, isLasting }: Need): number {
  if (!labels.every(([name, value]) => offer.labels.some((has) => has[0] === name && has[1] === value))) return 0;
  const left = (name: string): number => (free.get(name) ?? 0) - (isLasting && name === CPU ? lent : 0);
  return Math.max(0, Math.min(count, ...demand.map(([name, amount]) => Math.floor(left(name) / amount))));
}

function bundleNeeds({ strategy, bundles }: GroupNeed): Need[] {
  const all = strategy === "strict-pack" ? [[...addAmounts(new Map(), bundles.flat())]] : bundles;
  const needs = new Map<string, Need>();
  for (const demand of all) {
    const key = JSON.stringify(demand);
    needs.set(key, { demand, labels: [], count: (needs.get(key)?.count ?? 0) + 1, isLasting: true });
  }
  return [...needs.values()].sort(hardestFirst);
}

export class Packing {
  /** Earlier `bins` are filled first. */
  constructor(
    public bins: Bin[],
    public allowance: Allowance,
  ) {}

  copy(): Packing {
    const bins = this.bins.map((bin) => ({ ...bin }));
    return new Packing(bins, { ...this.allowance, byType: new Map(this.allowance.byType) });
  }

  open(offer: Offer): Bin | undefined {
    const { allowance } = this;
    if (!this.hasAllowance(offer) || allowance.failing.has(offer.name)) return undefined;
    allowance.byType.set(offer, (allowance.byType.get(offer) ?? 0) - 1);
    allowance.total--;
    return this.bins[this.bins.push(emptyBin(offer)) - 1];
  }

  /** Places as many as it can, and says whether that was all. With `apart`, each takes a node that is not in that set. */
  place(need: Need, apart?: Set<Bin>): boolean {
    let left = need.count;
    const fill = (bin: Bin): void => {
      const count = apart?.has(bin) ? 0 : roomFor(bin, { ...need, count: apart ? Math.min(1, left) : left });
      if (count === 0) return;
      const taken = need.demand.map(([name, amount]) => [name, amount * count] as const);
      bin.free = addAmounts(new Map(bin.free), taken, -1);
      bin.isUsed = true;
      apart?.add(bin);
      left -= count;
    };
    for (const bin of this.bins) if (left > 0) fill(bin);
    while (left > 0) {
      const offer = this.choose({ ...need, count: apart ? 1 : left });
      const bin = offer && this.open(offer);
      if (!bin) return false;
      fill(bin);
    }
    return true;
  }

  /** All or nothing, since a part of a group is of no use. */
  placeGroup(group: GroupNeed): boolean {
    const trial = this.copy();
    const taken = trial.bins.filter(({ id }) => id !== undefined && group.nodes.includes(id));
    const apart = group.strategy === "strict-spread" ? new Set(taken) : undefined;
    if (!bundleNeeds(group).every((need) => trial.place(need, apart))) return false;
    [this.bins, this.allowance] = [trial.bins, trial.allowance];
    return true;
  }

  private hasAllowance(offer: Offer): boolean {
    return Math.min(this.allowance.total, this.allowance.byType.get(offer) ?? 0) > 0;
  }

  /** The plainest type that fits; of those, the one that takes the most; of those, the smallest. */
  private choose(need: Need): Offer | undefined {
    const fitting = [...this.allowance.byType.keys()]
      .map((offer) => ({ offer, room: roomFor(emptyBin(offer), need), waste: wasteOf(offer, need.demand) }))
      .filter(({ offer, room }) => room > 0 && this.hasAllowance(offer));
    // A plain type that is failing is waited for, not replaced with GPUs.
    const leastWaste = Math.min(...fitting.map(({ waste }) => waste));
    return fitting
      .filter(({ offer, waste }) => waste === leastWaste && !this.allowance.failing.has(offer.name))
      .sort(
        (a, b) =>
          a.offer.labels.length - b.offer.labels.length || b.room - a.room || bySize(a.offer.amounts, b.offer.amounts),
      )[0]?.offer;
  }
}
