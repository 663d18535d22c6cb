import { fileURLToPath } from "node:url";

const PROGRAM = fileURLToPath(new URL("program.ts", import.meta.url));

/** A driver in a process of its own. */
export function runProgram(cluster, name, argument, env = {}) {
  return cluster.heddle(["run", PROGRAM, name, `${argument}`], { env });
}
