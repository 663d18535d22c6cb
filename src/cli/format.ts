// Amounts, labels, times and counts as the commands show them.
import { EXECUTOR_LABEL, MEMORY } from "../protocol/resources.js";
import type { NodeStatus } from "../protocol/status.js";
import { formatSize } from "../protocol/units.js";

/** An amount of a resource, as a status has it. */
export function formatPlain(name: string, amount: number): string {
  return name === MEMORY ? formatSize(amount) : String(amount);
}

export function formatAmounts(amounts: Record<string, number>): string {
  return Object.entries(amounts)
    .map(([name, amount]) => `${name} ${formatPlain(name, amount)}`)
    .join(", ");
}

export function formatPairs(pairs: Record<string, string>): string {
  return Object.entries(pairs)
    .map((pair) => pair.join("="))
    .join(" ");
}

export function formatTime(millis: number): string {
  const date = new Date(millis);
  // A user's duration can put it past the last date there is.
  return Number.isNaN(date.getTime()) ? "never" : date.toISOString();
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
  return Object.entries(labels)
    .filter(([name]) => !name.startsWith(EXECUTOR_LABEL))
    .map((pair) => pair.join("="))
    .join(" ");
}
