// Replays traces under `naive` and under `locality`, on three one-CPU nodes and real services.
import { basename } from "node:path";
import { formatTable } from "../src/cli/table.js";
import { median } from "./median.js";
import { withStack } from "./programs.js";
import { checkedTraces, replay, type Replay } from "./replays.js";

interface LocalityOptions {
  runs: number;
  timeScale?: string;
  sizeScale?: string;
  json?: boolean;
}

interface Comparison {
  trace: string;
  naive: Replay;
  locality: Replay;
}

function medianOf(runs: Replay[]): Replay {
  const of = (key: Exclude<keyof Replay, "scales">) => median(runs.map((run) => run[key]));
  return {
    scales: runs[0]!.scales,
    lowerBound: of("lowerBound"),
    makespan: of("makespan"),
    movedBytes: of("movedBytes"),
    intermediateBytes: of("intermediateBytes"),
  };
}

function replayAll(algorithm: string, traces: string[], options: LocalityOptions): Promise<Replay[]> {
  const flags: string[] = [];
  if (options.timeScale !== undefined) flags.push(`--time-scale=${options.timeScale}`);
  if (options.sizeScale !== undefined) flags.push(`--size-scale=${options.sizeScale}`);

  return withStack({ nodes: 3, cpus: 1, algorithm }, async ({ env }) => {
    const medians: Replay[] = [];
    for (const trace of traces) {
      const runs: Replay[] = [];
      for (let run = 1; run <= options.runs; run++) {
        console.error(`${basename(trace)} under ${algorithm}, run ${run} of ${options.runs}`);
        runs.push(await replay(trace, flags, env));
      }
      medians.push(medianOf(runs));
    }
    return medians;
  });
}

function formatComparisons(comparisons: Comparison[]): string {
  const rows = comparisons.map(({ trace, naive, locality }) => {
    const compare = (key: Exclude<keyof Replay, "scales">, unit: number): string => {
      const percent = Math.round(100 * (locality[key] / naive[key] - 1));
      const change = naive[key] > 0 ? ` (${percent > 0 ? "+" : ""}${percent}%)` : "";
      return `${(naive[key] / unit).toFixed(1)} -> ${(locality[key] / unit).toFixed(1)}${change}`;
    };
    const { scales, lowerBound } = naive;
    const changes = [compare("intermediateBytes", 1e6), compare("movedBytes", 1e6), compare("makespan", 1)];
    return [trace, scales.time, scales.size, ...changes, lowerBound.toFixed(1)];
  });
  const header = ["trace", "time scale", "size scale", "intermediate, MB", "all, MB", "makespan, s", "bound, s"];
  return `Bytes moved and makespan, naive -> locality\n${formatTable(header, rows, "")}`;
}

export async function compareAlgorithms(paths: string[], options: LocalityOptions): Promise<void> {
  const traces = checkedTraces(paths);
  const naive = await replayAll("naive", traces, options);
  const locality = await replayAll("locality", traces, options);
  const comparisons = traces.map((trace, position) => ({
    trace: basename(trace, ".json"),
    naive: naive[position]!,
    locality: locality[position]!,
  }));
  console.log(options.json ? JSON.stringify(comparisons, null, 2) : formatComparisons(comparisons));
}
