import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { temporaryFolder } from "../support/files.js";
import { expectOutput, run } from "../support/project.js";
import { until } from "../support/waiting.js";

test("daemons take --log-file and --log-level, and a scheduler --algorithm", async () => {
  const folder = temporaryFolder();
  const [loud, quiet] = [join(folder, "scheduler.log"), join(folder, "node.log")];
  const cluster = await TestCluster.start({
    schedulerFlags: ["--algorithm", "naive", "--log-file", loud],
    // With one node, there would be no choice to tell the algorithms by.
    nodes: [{ flags: ["--log-file", quiet, "--log-level", "error"] }, {}],
  });
  onTestFinished(() => cluster.stop());
  const source = `import { history } from "heddle";
    const one = task("one", () => 1);
    main(async () => {
      await get(one.remote());
      console.log((await history("tasks"))[0].placed);
    });`;
  await expectOutput(run(source, {}, cluster.env), "first\n");

  const [line] = (await until(() => readFileSync(loud, "utf8"))).split("\n");
  expect(JSON.parse(line)).toMatchObject({ name: "scheduler", msg: expect.any(String) });
  expect(readFileSync(quiet, "utf8")).toBe("");
  expect([cluster.schedulers[0].stderr, cluster.nodes[0].stderr]).toEqual(["", ""]);
});
