import { heddle } from "../support/processes.js";
import { sharedCluster } from "../support/scene.js";

const cluster = sharedCluster({ nodes: [{}, {}] });

/** Two ways to run an example to its end, each on two CPUs: embedded, and on the importing file's two nodes. */
export function modesOf(example) {
  const file = `examples/${example}`;
  return {
    embedded: (...args) => heddle(["run", "--cpus", "2", file, ...args]).ended,
    services: (...args) => cluster.heddle(["run", file, ...args]).ended,
  };
}
