// Files and programs, each beside the bare thing.
import { formatTable } from "../src/cli/table.js";
import { claimFolder } from "../src/cluster/services/folder.js";
import { beside, heddleRun, runProgram, startNode, withStack } from "./programs.js";

export const FILE_MEASUREMENTS = ["program", "peer", "large"];

export async function measureFiles(names: string[]): Promise<void> {
  const folder = claimFolder(undefined, "bench");
  const rows = await withStack({ nodes: 0, cpus: 1 }, async ({ env }) => {
    const nodes = ["a", "b"].map((name) =>
      startNode(name, ["--name", name, "--label", `name=${name}`], folder.path, env),
    );
    const driver = heddleRun(
      [beside("files-driver.ts"), folder.path, ...(names.length > 0 ? names : FILE_MEASUREMENTS)],
      env,
    );
    return runProgram<{ what: string; figure: string }>("The driver", driver).finally(() =>
      Promise.all(nodes.map((node) => node.stop())),
    );
  }).finally(() => folder.release());
  console.log(
    formatTable(
      ["WHAT", "MEASURED"],
      rows.map(({ what, figure }) => [what, figure]),
      "",
    ),
  );
}
