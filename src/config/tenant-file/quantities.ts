// Amounts of resources. They stay exact while they are checked, and are clamped only when they are handed over.
import { type Amounts, byName, CPU, MEMORY, ONE, RESOURCE_NAME } from "../../protocol/resources.js";
import type { Value } from "../yaml/document.js";
import { type Located, quote } from "../yaml/reporter.js";
import { entriesOf, refuseType } from "../yaml/values.js";
import type { Place } from "./place.js";

export interface Quantity extends Located {
  /** In heddle's units. */
  amount: bigint;
  /** As the file has them, for messages. */
  key: string;
  text: string;
}

/** By heddle's name of the resource. */
export type Quantities = ReadonlyMap<string, Quantity>;

const QUANTITY = /^\+?(\d+)(m|[kMGTPE]|[KMGTPE]i)?$/;
const LARGEST = 2n ** 63n - 1n;

function factorOf(suffix: string): bigint {
  if (suffix === "" || suffix === "m") return 1n;
  return (suffix.endsWith("i") ? 1024n : 1000n) ** BigInt("KMGTPE".indexOf(suffix.charAt(0).toUpperCase()) + 1);
}

function readQuantity(value: Value, name: string, key: string, what: string, at: Place): Quantity {
  const text = value.kind === "text" ? value.text.replace(/\s+/g, "") : "";
  if (/^-\d/.test(text)) at.refuse(value, `${what} is negative: ${quote(text)}. Write 0 or more.`);
  const [, digits, suffix = ""] = QUANTITY.exec(text) ?? [];
  if (digits === undefined || (suffix === "m" && name !== CPU)) {
    const suffixes = name === CPU ? "or thousandths as in 500m" : "which may end in k, M, G, T, P, E or Ki to Ei";
    refuseType(value, what, `a whole number, ${suffixes}`, at);
  }
  const count = digits.replace(/^0+(?=\d)/, "");
  const plain = count.length > 19 ? LARGEST + 1n : BigInt(count) * factorOf(suffix);
  const amount = name === MEMORY || suffix === "m" ? plain : plain * BigInt(ONE);
  // YuniKorn counts in 64 bits, and only vcore in thousandths.
  if ((name === CPU ? amount : plain) > LARGEST) at.refuse(value, `${what} is too large: ${quote(text)}. Lower it.`);
  return { amount, key, text: count + suffix, line: value.line };
}

/** What is given for each resource, under heddle's name for it. */
export function resourcesIn(value: Value, what: string, at: Place): [name: string, key: string, given: Value][] {
  const entries = entriesOf(value, what, at);
  const cpu = entries.get(CPU);
  if (cpu && entries.has("vcore")) at.refuse(cpu, `${what} has both vcore and cpu, which are the same. Remove one.`);
  const resources: [string, string, Value][] = [];
  for (const [key, given] of entries) {
    if (RESOURCE_NAME.test(key)) resources.push([key === "vcore" ? CPU : key, key, given]);
    else at.warn(given, `no node can have a resource ${quote(key)}, so it is ignored. Use letters, digits and "_./-".`);
  }
  return resources;
}

export function readQuantities(value: Value, what: string, at: Place): Quantities {
  const resources = resourcesIn(value, what, at);
  return new Map(resources.map(([name, key, given]) => [name, readQuantity(given, name, key, `${what} ${key}`, at)]));
}

export function isZero(quantities: Quantities): boolean {
  return [...quantities.values()].every(({ amount }) => amount === 0n);
}

/** The first quantity that is above its bound. A resource without a bound has no limit. */
export function findExcess(quantities: Quantities, bounds: Quantities): [Quantity, bound: Quantity] | undefined {
  for (const [name, quantity] of quantities) {
    const bound = bounds.get(name);
    if (bound && quantity.amount > bound.amount) return [quantity, bound];
  }
  return undefined;
}

export function addQuantities(sums: Map<string, Quantity>, quantities: Quantities): void {
  for (const [name, quantity] of quantities) {
    const amount = quantity.amount + (sums.get(name)?.amount ?? 0n);
    sums.set(name, { ...quantity, amount, text: spell(name, amount) });
  }
}

function spell(name: string, amount: bigint): string {
  if (name !== MEMORY && amount % BigInt(ONE) !== 0n) return `${amount}m`;
  const plain = name === MEMORY ? amount : amount / BigInt(ONE);
  const fits = (suffix: string): boolean => name === MEMORY && plain > 0n && plain % factorOf(suffix) === 0n;
  const suffix = ["Ti", "T", "Gi", "G", "Mi", "M"].find(fits) ?? "";
  return `${plain / factorOf(suffix)}${suffix}`;
}

export function toAmounts(quantities: Quantities): Amounts {
  const clamp = (amount: bigint): number => Math.min(Number(amount), Number.MAX_SAFE_INTEGER);
  return byName([...quantities].map(([name, { amount }]) => [name, clamp(amount)] as const));
}
