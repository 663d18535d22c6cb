// Runs the workloads on each system in turn, and sets the figures side by side.
import { formatTable } from "../src/cli/table.js";
import { UsageError } from "../src/protocol/errors.js";
import { measureIdle, type IdleCost } from "./idle.js";
import { beside, heddleRun, runProgram, withStack } from "./programs.js";
import { installRay, runRay } from "./ray.js";
import { WORKLOADS } from "./workloads.js";

const CPUS = 2;

type Measured = { workload: string; value: number };
type Figure = Measured & { system: string; unit: string; timesRay?: number };

const transportOf = (name: string) => WORKLOADS[name]?.transport ?? "bullmq";
const likeOf = (name: string) => WORKLOADS[name]?.like ?? name;
const unitOf = (name: string) => WORKLOADS[name]?.unit ?? "ms";

function runDriver(startedAt: number, transport: string, names: string[], settings = {}): Promise<Measured[]> {
  const chosen = names.filter((name) => transportOf(name) === transport);
  const args = ["--cpus", `${CPUS}`, beside("driver.ts"), `${startedAt}`, transport, ...chosen];
  return runProgram("The driver", heddleRun(args, settings));
}

/** Each system's startup runs from nothing to its first result: on the services, Redis and S3 start within it. */
const SYSTEMS: Record<string, (names: string[]) => Promise<Measured[]>> = {
  ray: (names) => runRay([...new Set(names.map(likeOf))], CPUS),
  services(names) {
    const startedAt = Date.now();
    return withStack({ nodes: 1, cpus: CPUS }, async ({ env }) => {
      const measured: Measured[] = [];
      for (const transport of new Set(["bullmq", ...names.map(transportOf)])) {
        measured.push(...(await runDriver(startedAt, transport, names, env)));
      }
      return measured;
    });
  },
  embedded: (names) => runDriver(Date.now(), "bullmq", names),
};

const MEASUREMENTS = ["startup", ...Object.keys(WORKLOADS), "idle"];
export const NAMES = [...Object.keys(SYSTEMS), ...MEASUREMENTS];

async function measure(systems: string[], workloads: string[]): Promise<Figure[]> {
  if (systems.includes("ray")) await installRay();
  const figures: Figure[] = [];
  for (const system of systems) {
    console.error(`Measuring ${system}`);
    const measured = await SYSTEMS[system]!(workloads.filter((name) => name !== "startup"));
    for (const workload of workloads) {
      const value = measured.find((each) => each.workload === (system === "ray" ? likeOf(workload) : workload))?.value;
      if (value === undefined) continue;
      const unit = unitOf(workload);
      const ray = figures.find((each) => each.system === "ray" && each.workload === workload)?.value;
      figures.push({ system, workload, value, unit, timesRay: ray && (unit === "ms" ? ray / value : value / ray) });
    }
  }
  return figures;
}

const formatNumber = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

function formatFigures(figures: Figure[], systems: string[], workloads: string[]): string {
  const cell = (system: string, workload: string): string => {
    const figure = figures.find((each) => each.system === system && each.workload === workload);
    if (!figure) return "-";
    return formatNumber(figure.value) + (figure.timesRay ? ` (${figure.timesRay.toFixed(2)}x)` : "");
  };
  const rows = workloads.map((name) => [name, unitOf(name), ...systems.map((system) => cell(system, name))]);
  const legend = figures.some(({ timesRay }) => timesRay)
    ? "\nIn brackets: speed against Ray's. Above 1 is faster."
    : "";
  return formatTable(["workload", "unit", ...systems], rows, "") + legend;
}

function formatIdle(costs: IdleCost[]): string {
  const rows = costs.map(({ role, rssMiB, cpuPercent }) => [role, rssMiB.toFixed(0), cpuPercent.toFixed(1)]);
  return formatTable(["idle", "RSS, MiB", "% of a core"], rows, "");
}

export async function compareSystems(names: string[], { json }: { json?: boolean }): Promise<void> {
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

  const figures = workloads.length > 0 ? await measure(systems, workloads) : [];
  if (wantsIdle) console.error("Measuring an idle replica and an idle node");
  const idle = wantsIdle ? await measureIdle(CPUS) : [];

  if (json) return console.log(JSON.stringify({ figures, idle }, null, 2));
  console.log([formatFigures(figures, systems, workloads), formatIdle(idle)].filter(Boolean).join("\n\n"));
}
