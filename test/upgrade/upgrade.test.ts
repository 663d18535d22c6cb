// From the last release itself, which is built from this repository's history. `npm run test:upgrade` runs this.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { disconnect } from "heddle";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { FILES, fillCluster } from "../promises/stored/filling.js";
import { expectWhole } from "../promises/stored/whole.js";
import { outputOf } from "../support/commands.js";
import { cacheOf } from "../support/conda.js";
import { ROOT } from "../support/processes.js";
import { project } from "../support/project.js";
import { startCluster } from "../support/scene.js";

const RELEASE = "c21edf2";
const checkout = cacheOf(`release-${RELEASE}`);
const MAIN = join(checkout, "dist/cli/main.js");

beforeAll(() => {
  if (existsSync(MAIN)) return;
  mkdirSync(checkout, { recursive: true });
  const input = execFileSync("git", ["archive", RELEASE], { cwd: ROOT, maxBuffer: Infinity });
  execFileSync("tar", ["-x"], { cwd: checkout, input });
  execFileSync("npm", ["ci", "--silent"], { cwd: checkout });
});

test("what the last release has stored opens and finishes, and its processes are refused by name", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  onTestFinished(() => disconnect());
  const folder = project(
    Object.fromEntries(FILES.map((name) => [name, readFileSync(`${ROOT}test/promises/stored/${name}`)])),
  );
  const old = (...args) => folder.node([MAIN, ...args], cluster.env);
  const oldNode = (name) => old("node", "--name", name, "--cpus", "1", "--dir", cluster.dir);
  const replica = old("scheduler");
  const [node, forgotten] = [oldNode("old"), oldNode("forgotten")];
  await Promise.all([node, forgotten].map((each) => each.printed("has joined")));
  const token = await fillCluster((...args) => outputOf(old(...args)), folder.cwd);
  await node.kill("SIGTERM");
  await replica.kill("SIGTERM");

  await expectWhole(cluster, token);
  const refusal = /stored in format 2, and this heddle reads up to format 1: upgrade heddle/;
  for (const refused of [old("scheduler"), oldNode("late"), old("run", "fill.ts"), old("status")])
    expect(await refused.ended).toMatchObject({ code: 1, stderr: expect.stringMatching(refusal) });
  await forgotten.printed(/speaks protocol \d+, and the scheduler protocol \d+|upgrade heddle/);
});
