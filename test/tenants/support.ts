import { fileURLToPath } from "node:url";

const PROGRAM = fileURLToPath(new URL("program.ts", import.meta.url));

/** A file whose root is open to all. `queues` and `more` are YAML in flow style. */
export function tenantFile(queues, more = "") {
  return `partitions:\n  - name: default\n    ${more}\n    queues: [{ name: root, submitacl: "*", queues: [${queues}] }]\n`;
}

/** A driver with these options of `main`, whose `count` tasks wait at a gate. */
export function startJob(cluster, options, gate, count) {
  return cluster.heddle(["run", PROGRAM, JSON.stringify(options), gate.path, `${count}`]);
}

/** The CPUs that each queue but the root has in use. */
export async function cpusByQueue(cluster) {
  const { queues } = await cluster.status();
  return Object.fromEntries(queues.slice(1).map(({ path, used }) => [path.slice("root.".length), used.cpu ?? 0]));
}
