import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { test as base, onTestFinished } from "vitest";
import { BedCluster } from "../support/bed/cluster.js";
import { NEEDS_ROOT } from "../support/bed/network.js";

const PROGRAM = fileURLToPath(new URL("fixtures/program.ts", import.meta.url));

export function test(name, body) {
  base(name, ({ skip }) => (NEEDS_ROOT ? skip(NEEDS_ROOT) : body()));
}

/** A replica on the operator's host, and a node on each host of `nodes`, with its flags. */
export async function startBed({ nodes, env = {}, family = "ipv4" }) {
  const cluster = await BedCluster.start({ hosts: ["driver", "witness", ...Object.keys(nodes)], family });
  onTestFinished(async ({ task }) => {
    if (task.result.state === "fail") console.error(cluster.output.slice(-8000));
    await cluster.stop();
  });
  await cluster.daemon("operator", ["scheduler"], env);
  const start = async ([name, flagsOf]) => {
    const flags = ["--name", name, "--cpus", "1", "--label", `at=${name}`, ...flagsOf(cluster.hosts[name])];
    return [name, await cluster.daemon(name, ["node", ...flags])];
  };
  const gate = join(cluster.network.dir, "gate");
  return {
    cluster,
    network: cluster.network,
    hosts: cluster.hosts,
    nodes: Object.fromEntries(await Promise.all(Object.entries(nodes).map(start))),
    drive: (name, argument) => cluster.heddle("driver", ["run", PROGRAM, name, JSON.stringify(argument)]),
    gate,
    openGate: () => writeFileSync(gate, ""),
  };
}

export const NO_FLAGS = () => [];

export const linesOf = ({ stdout }) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
