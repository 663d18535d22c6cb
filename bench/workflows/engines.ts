// heddle's workflows beside DBOS and Restate, which are installed on demand.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatTable } from "../../src/cli/table.js";
import { condaCommand } from "../../src/cluster/services/conda.js";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { UsageError } from "../../src/protocol/errors.js";
import type { Measured } from "../measuring.js";
import { median } from "../median.js";
import { CACHE, isolation } from "../peers.js";
import { BARE_ENV, beside, heddleRun, runProgram, withStack } from "../programs.js";
import { WORKLOADS } from "./workloads.js";

const ROUNDS = 3;
const INSTALLED = join(CACHE, "engines");
const PACKAGES = ["@dbos-inc/dbos-sdk@5.3.0", "@restatedev/restate-server@1.8.1", "@restatedev/restate-sdk@1.17.2"];

async function install(): Promise<void> {
  const mark = join(INSTALLED, "complete");
  if (existsSync(mark)) return;
  const postgres = condaCommand(join(INSTALLED, "postgres"), ["postgresql"], BARE_ENV);
  if (!postgres) throw new UsageError("Installing PostgreSQL for DBOS needs micromamba, mamba or conda.");
  console.error(`Installing PostgreSQL and ${PACKAGES.join(", ")} into ${INSTALLED}`);
  await runProgram("Installing PostgreSQL", postgres);
  await runProgram("npm install", {
    file: "npm",
    args: ["install", "--ignore-scripts", "--prefix", INSTALLED, ...PACKAGES],
    env: BARE_ENV,
  });
  writeFileSync(mark, "");
}

async function inFolder(run: (path: string) => Promise<Measured[]>): Promise<Measured[]> {
  const folder = claimFolder(undefined, "bench");
  return run(join(folder.path, "data")).finally(() => folder.release());
}

function runPeer(name: string): Promise<Measured[]> {
  const [file, ...isolated] = isolation() ?? [];
  if (!file)
    throw new UsageError("DBOS and Restate run only in a network namespace, and none can be made here: run as root.");
  const args = [...isolated, process.execPath, "--import", "tsx", beside(`workflows/${name}.js`), INSTALLED];
  return inFolder((data) => runProgram(name, { file, args: [...args, data], env: BARE_ENV }));
}

const runHeddle = (env: Record<string, string>): Promise<Measured[]> =>
  runProgram("heddle", heddleRun([beside("workflows/heddle.ts")], env));

const ENGINES: Record<string, () => Promise<Measured[]>> = {
  services: () => withStack({ nodes: 1, cpus: 2 }, ({ env }) => runHeddle(env)),
  embedded: () => inFolder((data) => runHeddle({ HEDDLE_PERSIST: data })),
  DBOS: () => runPeer("dbos"),
  Restate: () => runPeer("restate"),
};

export async function compareEngines(): Promise<void> {
  await install();
  const measured = Object.values(ENGINES).map((): Measured[] => []);
  for (let round = 0; round < ROUNDS; round++)
    for (const [at, run] of Object.values(ENGINES).entries()) measured[at]!.push(...(await run()));
  const rows = Object.entries(WORKLOADS).map(([name, title]) => [
    title,
    ...measured.map((all) =>
      Number(median(all.filter(({ workload }) => workload === name).map(({ value }) => value)).toPrecision(3)),
    ),
  ]);
  console.log(formatTable(["WORKLOAD", ...Object.keys(ENGINES)], rows, ""));
}
