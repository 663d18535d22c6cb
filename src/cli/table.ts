import { printable } from "../support/printable.js";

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
