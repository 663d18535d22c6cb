// Amounts, labels, times and counts as operators are shown them.
import { EXECUTOR_LABEL, MEMORY } from "./resources.js";
import type { NodeStatus } from "./status.js";
import { formatSize } from "./units.js";

/** An amount of a resource, as a status has it. */
export function formatPlain(name: string, amount: number): string {
  return name === MEMORY ? formatSize(amount) : String(amount);
}

export function formatPlainAmounts(amounts: Record<string, number>): string {
  return Object.entries(amounts)
    .map(([name, amount]) => `${name} ${formatPlain(name, amount)}`)
    .join(", ");
}

export function formatPairs(pairs: Record<string, string>): string {
  return Object.entries(pairs)
    .map((pair) => pair.join("="))
    .join(" ");
}

export function formatTime(millis: number | null): string {
  const date = new Date(millis ?? NaN);
  // A user's duration can put it past the last date there is.
  return Number.isNaN(date.getTime()) ? "never" : date.toISOString();
}

export function shortVersion(hash: string): string {
  return hash.slice(0, 12);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatUse({ resources }: NodeStatus): string {
  return Object.entries(resources)
    .map(([name, { used, total }]) => `${name} ${formatPlain(name, used)}/${formatPlain(name, total)}`)
    .join(", ");
}

export function formatLabels({ labels }: NodeStatus): string {
  return formatPairs(Object.fromEntries(Object.entries(labels).filter(([name]) => !name.startsWith(EXECUTOR_LABEL))));
}
