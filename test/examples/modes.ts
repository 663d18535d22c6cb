import { afterAll, beforeAll } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { heddle } from "../support/processes.js";

let cluster;
beforeAll(async () => void (cluster = await TestCluster.start({ nodes: [{}, {}] })));
afterAll(() => cluster?.stop());

/** Two ways to run an example to its end, each on two CPUs: embedded, and on the importing file's two nodes. */
export function modesOf(example) {
  const file = `examples/${example}`;
  return {
    embedded: (...args) => heddle(["run", "--cpus", "2", file, ...args]).ended,
    services: (...args) => cluster.heddle(["run", file, ...args]).ended,
  };
}
