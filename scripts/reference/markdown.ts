export const code = (text: string): string => `\`${text}\``;

export const generatedFrom = (source: string): string =>
  `<!-- "npm run docs" writes this page from ${source}. Edit that, and run it again. -->`;

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "-"), ...rows].map(line).join("\n");
}
