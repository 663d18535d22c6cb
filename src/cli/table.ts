import { MEMORY } from "../protocol/resources.js";
import { formatSize } from "../protocol/units.js";
import { printable } from "../support/printable.js";

export { printable };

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

/** Aligned columns under a header, or `empty` if there are no rows. */
export function formatTable(header: string[], rows: (string | number)[][], empty: string): string {
  if (rows.length === 0) return empty;
  const lines = [header, ...rows.map((row) => row.map((cell) => printable(String(cell))))];
  const widths = header.map((_, column) => lines.reduce((most, line) => Math.max(most, line[column]?.length ?? 0), 0));
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
