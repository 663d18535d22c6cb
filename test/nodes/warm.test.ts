import { connect, disconnect, get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { isGone } from "../support/processes.js";
import { startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { visit } from "./fixtures/warm.js";

test("the next job with the same code gets an executor that has imported it, and has run nothing", async () => {
  const imports = scratchFile();
  const cluster = await startCluster({
    env: { HEDDLE_CODE_KEEP: "1h" },
    // It counts from the spawn, so it must cover the import and the start of the next job on a busy machine.
    nodes: [{ env: { IMPORTS: imports.path, HEDDLE_IDLE_TIMEOUT: "25s" } }],
  });
  onTestFinished(() => disconnect());
  const runJob = async () => {
    await connect(cluster.options);
    return get(visit.remote()).finally(disconnect);
  };
  const first = await runJob();
  const [, waiting] = await imports.written(2);
  const second = await runJob();
  expect([second.pid, second.calls, second.job === first.job]).toEqual([Number(waiting), 1, false]);

  const [, , unused] = await imports.written(3);
  await until(() => isGone(Number(unused)));
});
