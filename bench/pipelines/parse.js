// The work that each system does on one file. Plain JavaScript, so that no system pays for a compiler.
import { readFileSync } from "node:fs";

export function parse(path) {
  const sums = {};
  for (const line of readFileSync(path, "latin1").split("\n")) {
    if (!line) continue;
    const [time, region, product, count, price] = line.split(",");
    const key = `${region} ${product} ${time.slice(0, 7)}`;
    sums[key] = (sums[key] ?? 0) + Number(count) * Math.round(100 * Number(price));
  }
  return sums;
}

export async function report(parts) {
  const sums = {};
  for await (const part of parts) for (const [key, sum] of Object.entries(part)) sums[key] = (sums[key] ?? 0) + sum;
  return JSON.stringify({ keys: Object.keys(sums).length, total: Object.values(sums).reduce((a, b) => a + b) });
}
