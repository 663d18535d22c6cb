import { entriesOf, expect, parseText } from "./checks.js";
import { UsageError } from "./errors.js";
import type { Resources } from "./options.js";
import { formatSize, isAmount, parseSize, show } from "./units.js";

/**
 * Amounts by resource name, sorted by name. They are whole numbers, so that the books add up exactly: bytes for
 * `memory`, thousandths for the rest. Pairs keep users' names out of object keys.
 */
export type Amounts = readonly (readonly [name: string, amount: number])[];
export type Labels = readonly (readonly [name: string, value: string])[];

export const CPU = "cpu";
export const MEMORY = "memory";
export const RESOURCE_NAME = /^[A-Za-z0-9_][\w./-]{0,63}$/;
export const GPU = "gpu";
export const ONE = 1000;
/** A node has this label, with the type's name after it, for each type of executor that it can start. */
export const EXECUTOR_LABEL = ":executor/";

export function byName<Pair extends readonly [string, unknown]>(pairs: Iterable<Pair>): Pair[] {
  return [...pairs].sort(([a], [b]) => (a < b ? -1 : 1));
}

export function parseAmount(name: string, value: unknown, what: string): number {
  if (!RESOURCE_NAME.test(name)) {
    throw new UsageError(`${what}: a resource's name is up to 64 letters, digits and "_./-", not ${show(name)}.`);
  }
  if (name === MEMORY) return parseSize(value, what);
  if (!isAmount(value) || value > 1e12)
    throw new UsageError(`${what} must be a number, 0 or more, not ${show(value)}.`);
  return value === 0 ? 0 : Math.max(1, Math.round(value * ONE));
}

export function amountOf(amounts: Amounts, name: string): number {
  return amounts.find(([each]) => each === name)?.[1] ?? 0;
}

/** An amount as users give it. */
export function plainAmount(name: string, amount: number): number {
  return name === MEMORY ? amount : amount / ONE;
}

export function formatAmount(name: string, amount: number): string {
  return `${name}=${name === MEMORY ? formatSize(amount).replace(/ |(?<=i)B/g, "") : amount / ONE}`;
}

export function formatAmounts(amounts: Amounts): string {
  return amounts.map((amount) => formatAmount(...amount)).join(" ");
}

/** As users give them. It leaves out the scheduler's own resources, whose names have a colon first. */
export function plainAmounts(amounts: Iterable<Amounts[number]>): Record<string, number> {
  const own = [...amounts].filter(([name]) => !name.startsWith(":"));
  return Object.fromEntries(own.map(([name, amount]) => [name, plainAmount(name, amount)]));
}

export function addAmounts(
  sums: Map<string, number>,
  amounts: Iterable<Amounts[number]>,
  sign: 1 | -1 = 1,
): Map<string, number> {
  for (const [name, amount] of amounts) sums.set(name, (sums.get(name) ?? 0) + sign * amount);
  return sums;
}

export function parseLabels(value: unknown, what: string): Labels {
  const parse = ([name, text]: [string, unknown]): [string, string] => [
    parseText(name, `A name in ${what}`),
    expect(
      text,
      typeof text === "string" && text.length <= 1024,
      `${what}: ${show(name)}`,
      "text of up to 1,024 characters",
    ),
  ];
  return byName(entriesOf(value, what).map(parse));
}

export function parseExecutorType(value: unknown, what: string): string {
  const isValid = typeof value === "string" && /^[a-z][a-z0-9_-]{0,63}$/.test(value);
  return expect(value, isValid, what, `a name such as "python", of up to 64 small letters, digits, "-" and "_"`);
}

export function parseDemand(
  { cpu = 1, memory = 0, resources = {} }: Resources,
  of: (option: string) => string,
): Amounts {
  const custom = entriesOf(resources, of("resources"));
  const reserved = custom.find(([name]) => name === CPU || name === MEMORY)?.[0];
  if (reserved) throw new UsageError(`${of("resources")} must not name ${reserved}: use the option ${show(reserved)}.`);
  const amounts: [string, number][] = [
    [CPU, parseAmount(CPU, cpu, of("cpu"))],
    [MEMORY, parseAmount(MEMORY, memory, of("memory"))],
    ...custom.map(([name, amount]): [string, number] => [name, parseAmount(name, amount, of(`resources.${name}`))]),
  ];
  return byName(amounts.filter(([, amount]) => amount > 0));
}
