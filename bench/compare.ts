// Runs the workloads on each system in turn.
import { writeFileSync } from "node:fs";
import { formatTable } from "../src/cli/table.js";
import { UsageError } from "../src/protocol/errors.js";
import { drawChart, formatFigures, type Figure } from "./figures.js";
import { measureIdle, type IdleCost } from "./idle.js";
import { RUNS, type Measured } from "./measuring.js";
import { median } from "./median.js";
import { installPeers, runPeer } from "./peers.js";
import { BARE_ENV, beside, givenPath, heddleRun, runProgram, withServices, withStack } from "./programs.js";
import { Sampler } from "./sampler.js";
import { WORKLOADS } from "./workloads.js";

const CPUS = 2;
/** Those for which it matters how Redis writes. */
const SMALL = ["fanout", "roundtrip", "chain", "tree", "actor"];

const transportOf = (name: string) => WORKLOADS[name]?.transport ?? "bullmq";
const likeOf = (name: string) => WORKLOADS[name]?.like ?? name;
const originals = (names: string[]) => [...new Set(names.map(likeOf))];

function runDriver(startedAt: number, transport: string, names: string[], settings = {}): Promise<Measured[]> {
  const chosen = names.filter((name) => transportOf(name) === transport);
  const args = ["--cpus", `${CPUS}`, beside("driver.ts"), `${startedAt}`, transport, ...chosen];
  return runProgram("The driver", heddleRun(args, settings));
}

function onServices(names: string[], redisConfig = {}): Promise<Measured[]> {
  const startedAt = Date.now();
  return withStack({ nodes: 1, cpus: CPUS, redisConfig }, async ({ env }) => {
    const measured: Measured[] = [];
    for (const transport of new Set(["bullmq", ...names.map(transportOf)]))
      measured.push(...(await runDriver(startedAt, transport, names, env)));
    return measured;
  });
}

function runBare(service: "redis" | "s3", driver: string, names: string[]): Promise<Measured[]> {
  const args = ["--import", "tsx", beside(driver), ...names];
  return withServices(service, (env) =>
    runProgram(driver, { file: process.execPath, args, env: { ...BARE_ENV, ...env } }),
  );
}

/** Each system's startup runs from nothing to its first result: on the services, Redis and S3 start within it. */
const SYSTEMS: Record<string, (names: string[]) => Promise<Measured[]>> = {
  ray: (names) => runPeer("ray", originals(names), CPUS),
  services: onServices,
  embedded: (names) => runDriver(Date.now(), "bullmq", names),
  fsync: async (names) =>
    (
      await onServices(
        names.filter((name) => SMALL.includes(name)),
        { appendfsync: "always" },
      )
    ).slice(1),
  bullmq: (names) => runBare("redis", "bullmq-driver.ts", names),
  s3: async (names) => (names.includes("pipeline") ? runBare("s3", "s3-driver.ts", []) : []),
  dask: (names) => runPeer("dask", originals(names), CPUS),
};

const MEASUREMENTS = ["startup", ...Object.keys(WORKLOADS), "idle"];
export const NAMES = [...Object.keys(SYSTEMS), ...MEASUREMENTS];

async function measureRound(systems: string[], workloads: string[]): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const system of systems) {
    console.error(`Measuring ${system}`);
    const sampler = new Sampler();
    const measured = await SYSTEMS[system]!(workloads.filter((name) => name !== "startup")).finally(() =>
      sampler.stop(),
    );
    for (const workload of workloads) {
      const found = measured.find((each) => each.workload === (system === "ray" ? likeOf(workload) : workload));
      if (!found) continue;
      const { value, from, to } = found;
      const { unit = "ms", tasks } = WORKLOADS[workload] ?? {};
      const ray = figures.find((each) => each.system === "ray" && each.workload === workload)?.value;
      const use = sampler.between(from, to);
      figures.push({
        ...{ system, workload, value, unit, timesRay: ray && (unit === "ms" ? ray / value : value / ray) },
        cpuMicrosPerTask: use && tasks && (1000 * use.cpuMillis) / (RUNS * tasks),
        peakMiB: use && use.peakBytes / 2 ** 20,
      });
    }
  }
  return figures;
}

function medianOfRounds(rounds: Figure[][]): Figure[] {
  return rounds[0]!.map((first, index) => {
    const of = (key: "value" | "timesRay" | "cpuMicrosPerTask" | "peakMiB") =>
      first[key] && median(rounds.map((round) => round[index]![key]!));
    return {
      ...first,
      value: of("value")!,
      timesRay: of("timesRay"),
      cpuMicrosPerTask: of("cpuMicrosPerTask"),
      peakMiB: of("peakMiB"),
    };
  });
}

function formatIdle(costs: IdleCost[]): string {
  const rows = costs.map(({ role, rssMiB, cpuPercent }) => [role, rssMiB.toFixed(0), cpuPercent.toFixed(1)]);
  return formatTable(["IDLE", "RSS, MiB", "% OF A CORE"], rows, "");
}

export async function compareSystems(
  names: string[],
  flags: { json?: boolean; rounds: number; chart?: string },
): Promise<void> {
  const unknown = names.find((name) => !NAMES.includes(name));
  if (unknown !== undefined) throw new UsageError(`Unknown name "${unknown}": use some of ${NAMES.join(", ")}.`);
  const namedOrAll = (all: string[]) => {
    const named = all.filter((name) => names.includes(name));
    return named.length > 0 ? named : all;
  };
  const systems = namedOrAll(Object.keys(SYSTEMS));
  const workloads = namedOrAll(MEASUREMENTS).filter((name) => name !== "idle");
  const wantsIdle =
    names.includes("idle") || (systems.includes("services") && namedOrAll(MEASUREMENTS).includes("idle"));

  if (workloads.length > 0 && systems.some((name) => name === "ray" || name === "dask")) await installPeers();
  const rounds: Figure[][] = [];
  while (rounds.length < flags.rounds) rounds.push(workloads.length > 0 ? await measureRound(systems, workloads) : []);
  const figures = medianOfRounds(rounds);
  if (wantsIdle) console.error("Measuring an idle replica and an idle node");
  const idle = wantsIdle ? await measureIdle(CPUS) : [];

  if (flags.chart) writeFileSync(givenPath(flags.chart), drawChart(figures));
  if (flags.json) return console.log(JSON.stringify({ figures, rounds, idle }, null, 2));
  console.log([formatFigures(figures), formatIdle(idle)].filter(Boolean).join("\n\n"));
}
