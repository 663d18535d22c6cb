// Sets the figures of several systems side by side, as a table and as a chart.
import { formatTable } from "../src/cli/table.js";

export interface Figure {
  system: string;
  workload: string;
  unit: string;
  value: number;
  /** Its speed against Ray's in the same round. Above 1 is faster. */
  timesRay?: number;
  /** Of all its processes, Redis and S3 too. */
  cpuMicrosPerTask?: number;
  peakMiB?: number;
}

const COLOURS = ["#1c7ed6", "#37b24d", "#f59f00", "#ae3ec9", "#e03131", "#0c8599"];

const formatNumber = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const distinct = (figures: Figure[], key: "system" | "workload") => [...new Set(figures.map((figure) => figure[key]))];

export function formatFigures(figures: Figure[]): string {
  const optional = (value: number | undefined) => (value === undefined ? "" : formatNumber(value));
  const rows = distinct(figures, "workload").flatMap((workload) =>
    figures
      .filter((figure) => figure.workload === workload)
      .map(({ system, unit, value, timesRay, cpuMicrosPerTask, peakMiB }, index) => [
        index === 0 ? workload : "",
        system,
        `${formatNumber(value)} ${unit}`,
        ...[timesRay, cpuMicrosPerTask, peakMiB].map(optional),
      ]),
  );
  return formatTable(["WORKLOAD", "SYSTEM", "FIGURE", "× RAY", "CPU, µs/TASK", "PEAK, MiB"], rows, "");
}

/** An SVG of each system's speed against Ray's, on a logarithmic axis. */
export function drawChart(all: Figure[]): string {
  const figures = all.filter(({ system, timesRay }) => timesRay && system !== "ray");
  const systems = distinct(figures, "system");
  const colourOf = (system: string) => COLOURS[systems.indexOf(system) % COLOURS.length];
  const x = (ratio: number) => Math.round(450 + 140 * Math.max(-2, Math.min(2, Math.log10(ratio))));
  const text = (left: number, top: number, words: string, more = "") =>
    `<text x="${left}" y="${top}" ${more}>${words}</text>`;
  const parts = systems.map((system, index) =>
    text(170 + 100 * index, 18, `■ ${system}`, `fill="${colourOf(system)}"`),
  );
  let y = 34;
  for (const workload of distinct(figures, "workload")) {
    parts.push(text(8, y + 10, workload));
    for (const { system, timesRay = 1 } of figures.filter((figure) => figure.workload === workload)) {
      const [left, right] = [x(1), x(timesRay)].sort((a, b) => a - b) as [number, number];
      parts.push(
        `<rect x="${left}" y="${y}" width="${Math.max(1, right - left)}" height="10" fill="${colourOf(system)}"/>`,
      );
      parts.push(text(right + 4, y + 9, timesRay.toPrecision(2), `font-size="10"`));
      y += 12;
    }
    y += 10;
  }
  const axis = [0.01, 0.1, 1, 10, 100].flatMap((ratio) => [
    `<path d="M${x(ratio)} 28V${y}" stroke="${ratio === 1 ? "#333" : "#ddd"}"/>`,
    text(x(ratio), y + 14, ratio === 1 ? "Ray's speed" : `${ratio} ×`, `text-anchor="middle"`),
  ]);
  const frame = `xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 ${y + 24}" font-family="sans-serif" font-size="12"`;
  return [`<svg ${frame}>`, `<rect width="100%" height="100%" fill="#fff"/>`, ...axis, ...parts, "</svg>\n"].join("\n");
}
