import type { TextTable } from "../protocol/list-columns.js";
import { printable } from "../support/printable.js";

/** Aligned columns under a header, or `empty` if there are no rows. */
export function formatTable(header: string[], rows: (string | number)[][], empty = ""): string {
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

/** Tables and paragraphs below each other. Those that are empty are left out. */
export function formatTables(parts: (TextTable | string)[]): string {
  return parts.flatMap((part) => (typeof part === "string" ? part : formatTable(...part)) || []).join("\n\n");
}

/** A label with its lines. It is left out if it has none. */
export type Field = [label: string, lines: string | null | undefined | string[]];

const LABEL_WIDTH = 12;

export function formatFields(title: string, fields: Field[]): string {
  const lines = fields.flatMap(([label, given]) =>
    [given || []].flat().map((line, index) => `  ${(index === 0 ? label : "").padEnd(LABEL_WIDTH)}${line}`),
  );
  return [title, ...lines].map(printable).join("\n");
}
