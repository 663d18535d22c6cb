// Fanout under a tenant file of a thousand queues, beside the same under a file of one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatTable } from "../src/cli/table.js";
import { claimFolder } from "../src/cluster/services/folder.js";
import { median } from "./median.js";
import { beside, heddle, heddleRun, runProgram, withStack } from "./programs.js";

const ROUNDS = 5;
const QUEUES = 1000;

/** JSON is YAML too. The job runs in `root.default`, and every queue has a guarantee and a max. */
function fileOf(count: number): string {
  const resources = { guaranteed: { vcore: "1m" }, max: { vcore: 2 } };
  const queues = Array.from({ length: count }, (_, index) => ({ name: index ? `q${index}` : "default", resources }));
  return JSON.stringify({ partitions: [{ name: "default", queues: [{ name: "root", submitacl: "*", queues }] }] });
}

export async function compareQueueCounts(): Promise<void> {
  const folder = claimFolder(undefined, "bench");
  const path = join(folder.path, "queues.yaml");
  const rates = new Map([1, QUEUES].map((count) => [count, [] as number[]]));
  await withStack({ nodes: 1, cpus: 2 }, async ({ env }) => {
    // In turns, so that both meet the machine in the same state. The first round warms up.
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [count, measured] of rates) {
        writeFileSync(path, fileOf(count));
        await runProgram("heddle config apply", heddle(["config", "apply", path], env));
        const driver = heddleRun([beside("driver.ts"), `${Date.now()}`, "bullmq", "fanout"], env);
        const lines = await runProgram<{ value: number }>("The driver", driver);
        if (round > 0) measured.push(lines.at(-1)!.value);
      }
    }
  }).finally(() => folder.release());
  const one = median(rates.get(1)!);
  const rows = [...rates].map(([count, all]) => [count, Math.round(median(all)), (median(all) / one).toFixed(2)]);
  console.log(formatTable(["QUEUES", "FANOUT, tasks/s", "RATIO"], rows, ""));
}
