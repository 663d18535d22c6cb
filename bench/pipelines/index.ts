// A parse and a sum over 1 GB of CSV in 100 files, beside plain Node.js and a pool of threads. Times are of whole programs.
import { appendFileSync, linkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatTable } from "../../src/cli/table.js";
import { claimFolder } from "../../src/cluster/services/folder.js";
import type { Command } from "../../src/cluster/services/types.js";
import { formatSize } from "../../src/protocol/units.js";
import { type Measured, seconds, timed } from "../measuring.js";
import { median } from "../median.js";
import { BARE_ENV, beside, heddleRun, runProgram, withStack } from "../programs.js";
import { Sampler } from "../sampler.js";

const [FILES, FILE_SIZE, ROUNDS] = [100, 10e6, 3];
const REGIONS = ["north", "south", "east", "west"];

function rowOf(n: number): string {
  const time = new Date(1.9e12 + ((n * 7919) % 31_536) * 1e6).toISOString();
  return `${time},${REGIONS[n % 4]},product-${n % 23},${1 + (n % 9)},${(n % 10_000) / 100}\n`;
}

function makeData(folder: string): void {
  mkdirSync(folder);
  for (let index = 0, n = 0; index < FILES; index++) {
    let text = "";
    while (text.length < FILE_SIZE) text += rowOf(n++);
    writeFileSync(join(folder, `${index}.csv`), text);
  }
}

async function compareTimes(data: string, kept: string): Promise<void> {
  const node = (file: string, ...args: string[]): Command => ({
    file: process.execPath,
    args: [beside(`pipelines/${file}`), data, ...args],
    env: { ...BARE_ENV, HEDDLE_PERSIST: kept, HEDDLE_CPUS: "2" },
  });
  const programs = {
    "plain Node.js": node("plain.js"),
    piscina: node("plain.js", "pool"),
    heddle: node("heddle.js"),
    "heddle, filling its cache": node("heddle.js", "cached"),
    "heddle, after one file has changed": node("heddle.js", "cached"),
  };
  const times = Object.keys(programs).map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    const results = new Set<string>();
    for (const [at, [name, command]] of Object.entries(programs).entries()) {
      // An empty line changes the file, and not the result. All files are touched, so that the cache has to read them.
      if (at === 3) for (let index = 0; index < FILES; index++) appendFileSync(join(data, `${index}.csv`), "\n");
      if (at === 4) appendFileSync(join(data, "0.csv"), "\n");
      times[at]!.push(await timed(async () => results.add(JSON.stringify(await runProgram(name, command)))));
    }
    if (results.size > 1) throw new Error(`The results differ: ${[...results].join(" ")}`);
    rmSync(kept, { recursive: true });
  }
  const rows = Object.keys(programs).map((name, at) => [
    name,
    seconds(median(times[at]!)),
    (median(times[0]!) / median(times[at]!)).toFixed(2),
  ]);
  console.log(formatTable(["PROGRAM", "TIME", "SPEED AGAINST PLAIN"], rows));
}

async function compareMemory(data: string, tenfold: string, kept: string): Promise<void> {
  mkdirSync(tenfold);
  for (let index = 0; index < 10 * FILES; index++)
    linkSync(join(data, `${index % FILES}.csv`), join(tenfold, `${index}.csv`));
  for (const [size, folder] of [
    ["1 GB", data],
    ["10 GB", tenfold],
  ] as const) {
    const command = heddleRun([beside("pipelines/heddle.js"), folder, "cached"], {
      HEDDLE_PERSIST: kept + size,
      HEDDLE_CPUS: "2",
    });
    const [sampler, from] = [new Sampler(), Date.now()];
    await runProgram("heddle", command).finally(() => sampler.stop());
    console.log(
      `At ${size}, its processes take ${formatSize(sampler.between(from, Date.now())?.peakBytes ?? NaN)} at most.`,
    );
  }
}

async function compareHits(kept: string): Promise<void> {
  const run = (env: Record<string, string>): Promise<Measured[]> =>
    runProgram("heddle", heddleRun([beside("pipelines/hits.ts")], env));
  const all: Record<string, Measured[]> = { embedded: [], services: [] };
  for (let round = 0; round < ROUNDS; round++) {
    all.embedded!.push(...(await run({ HEDDLE_PERSIST: kept + round })));
    all.services!.push(...(await withStack({ nodes: 1, cpus: 2 }, ({ env }) => run(env))));
  }
  const rateOf = (lines: Measured[], name: string): number =>
    Math.round(median(lines.filter(({ workload }) => workload === name).map(({ value }) => value)));
  const rows = Object.entries(all).map(([name, lines]) => [name, rateOf(lines, "empty"), rateOf(lines, "hits")]);
  console.log(formatTable(["CLUSTER", "EMPTY TASKS/S", "HITS/S"], rows));
}

export async function measurePipelines(name: "times" | "memory" | "hits"): Promise<void> {
  const folder = claimFolder(undefined, "bench");
  const [data, tenfold, kept] = ["data", "tenfold", "kept"].map((each) => join(folder.path, each)) as [
    string,
    string,
    string,
  ];
  try {
    if (name === "hits") return await compareHits(kept);
    makeData(data);
    await (name === "times" ? compareTimes(data, kept) : compareMemory(data, tenfold, kept));
  } finally {
    await folder.release();
  }
}
