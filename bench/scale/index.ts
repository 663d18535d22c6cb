import { disconnect } from "heddle";
import { formatTable } from "../../src/cli/table.js";
import type { Stack } from "../../src/cluster/stack.js";
import { UsageError } from "../../src/protocol/errors.js";
import { readSettings } from "../../src/config/settings.js";
import { connectTo } from "../connect.js";
import { withStack } from "../programs.js";
import { placing } from "./core.js";
import { lightNodes } from "./light-nodes.js";
import { efficiency, growth, straggler, wide } from "./loads.js";
import { partitions } from "./partitions.js";
import { soak } from "./soak.js";
import { deployments, drivers, shuffles, unread } from "./shapes.js";

export type Row = [what: string, figure: string];

/** On a fresh cluster with nodes of two CPUs, with this process as its driver. */
function driving(measure: (stack: Stack) => Promise<Row[]>, nodes = 1): () => Promise<Row[]> {
  return () =>
    withStack({ nodes, cpus: 2 }, async (stack) => {
      await connectTo(readSettings(stack.env));
      return measure(stack).finally(disconnect);
    });
}

const MEASUREMENTS: Record<string, () => Promise<Row[]>> = {
  core: placing,
  wide: driving(wide),
  efficiency: driving(efficiency),
  straggler: driving(straggler),
  drivers: (): Promise<Row[]> => withStack({ nodes: 1, cpus: 2 }, drivers),
  deployments: (): Promise<Row[]> => withStack({ nodes: 1, cpus: 2 }, deployments),
  shuffles: driving(shuffles),
  unread: driving(unread),
  partitions,
  growth: driving(growth),
  nodes: driving(lightNodes, 0),
  soak: driving(soak),
};

export async function measureScale(names: string[]): Promise<void> {
  const all = Object.keys(MEASUREMENTS);
  const unknown = names.find((name) => !all.includes(name));
  if (unknown !== undefined) throw new UsageError(`Unknown name "${unknown}": use some of ${all.join(", ")}.`);
  for (const name of names.length > 0 ? names : all)
    console.log(`${formatTable([name.toUpperCase(), ""], await MEASUREMENTS[name]!(), "")}\n`);
}
