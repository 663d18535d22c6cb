import { expect, test } from "vitest";
import { sharedCluster } from "../support/scene.js";

/** As in a container that runs under a user id with no name. */
const NAMELESS = `require("node:os").userInfo = () => { throw new Error("ENOENT: uv_os_get_passwd"); };
require("node:module").syncBuiltinESMExports();`;

const cluster = sharedCluster({ nodes: [] });

test("a user with no name sets a minimum under the name that their jobs have", async () => {
  const preload = cluster.write("nameless.cjs", NAMELESS);
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` };
  const { code, stdout } = await cluster.heddle(["minimum", "2"], { env }).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining(`"uid-${process.getuid()}"`)]);
});

test("an amount that is refused is named by its flag", async () => {
  const { code, stderr } = await cluster.heddle(["minimum", "2", "--cpus", "10000000000000"]).ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining("--cpus must be")]);
});
