import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { deploy } from "./support.js";

/** The 8-bit form of "clear the screen". */
const CLEAR = "\x9b2J";

let cluster;
beforeAll(async () => {
  cluster = await TestCluster.start();
  await deploy(cluster, "demo");
});
afterAll(() => cluster.stop());

test("a task's value cannot steer the terminal through submit or result", async () => {
  for (const args of [
    ["submit", "demo", "echo", CLEAR, "--key", "k", "--wait"],
    ["result", "k"],
  ]) {
    const printed = await succeed(cluster, ...args);
    expect(printed).not.toContain(CLEAR);
    expect(JSON.parse(printed)).toEqual({ key: "k", ok: true, value: [CLEAR] });
  }
});
