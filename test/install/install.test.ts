// The package as its users get it. `npm run test:install` runs this; it needs the npm registry and conda-forge.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { fill } from "../support/files.js";
import { ROOT, start } from "../support/processes.js";
import { Stranger } from "./stranger.js";

const firstExampleOf = (page) => /```ts\n(.*?)```/s.exec(readFileSync(ROOT + page, "utf8"))[1];
const PROGRAM = firstExampleOf("README.md");
const [TESTED, WORKFLOW, PIPELINE] = ["testing", "workflows", "pipelines"].map((name) =>
  firstExampleOf(`docs/guides/${name}.md`),
);
const PNPM = ["npx", "--yes", "pnpm@10"];

const stranger = new Stranger();
const buildTemp = join(stranger.root, "build-temp");
const nodes = {};
const projects = {};
let tarball;

/** An empty project with the README's first program, in TypeScript and in JavaScript. */
async function makeProject(name, type, install) {
  const cwd = join(stranger.home, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ private: true, type }));
  writeFileSync(join(cwd, "program.ts"), PROGRAM);
  const format = type === "module" ? "esm" : "cjs";
  writeFileSync(join(cwd, "program.js"), transformSync(PROGRAM, { loader: "ts", format }).code);
  fill(cwd, { "tested.ts": TESTED, "workflow.ts": WORKFLOW, "pipeline.ts": PIPELINE, "two.lines.txt": "a\nb\n" });
  cpSync(new URL("fixtures", import.meta.url), cwd, { recursive: true });
  await stranger.run(install, { cwd: stranger.give(cwd) });
  return cwd;
}

/** The guides' workflow, and their pipeline twice: embedded, and then under `heddle up`. */
async function expectGuidesToRun(cwd) {
  const script = ["workflow", "pipeline", "pipeline"].map((name) => `npx heddle run ${name}.ts`).join(" && ");
  for (const under of [[], ["npx", "heddle", "up", "--"]]) {
    const env = { HEDDLE_PERSIST: "kept" };
    const { code, stdout, stderr } = await stranger.start([...under, "sh", "-c", script], { cwd, env }).ended;
    expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: "label for o-17\n2\n2\n" });
    expect(stderr).toMatch(/0 of 2 calls with a cache[^]*2 of 2 calls with a cache/);
  }
}

/** Packing builds, and other tests are using dist/, so this packs a copy of the checkout. */
async function pack() {
  const cwd = join(stranger.root, "checkout");
  cpSync(ROOT, cwd, { recursive: true, filter: (path) => !/\/(node_modules|\.git)$/.test(path) });
  symlinkSync(`${ROOT}node_modules`, join(cwd, "node_modules"));
  mkdirSync(buildTemp);
  // On later versions of Node.js, npm itself would keep a cache there.
  const env = { TMPDIR: buildTemp, NODE_DISABLE_COMPILE_CACHE: "1" };
  const args = ["pack", "--silent", "--pack-destination", stranger.home];
  const { code, stdout, stderr } = await start("npm", args, { cwd, env }).ended;
  expect(code, stdout + stderr).toBe(0);
  return stranger.give(join(stranger.home, stdout.trim().split("\n").at(-1)));
}

beforeAll(async () => {
  tarball = await pack();
  const tools = ["tsx", "typescript", "@types/node@20"];
  nodes["Node 20"] = process.version.startsWith("v20.") ? process.execPath : await stranger.installNode("nodejs=20");
  nodes["the newest Node"] = await stranger.installNode("nodejs");
  projects["ESM with npm"] = await makeProject("an esm project", "module", ["npm", "install", tarball, ...tools]);
  projects["CommonJS with pnpm"] = await makeProject("a cjs project", "commonjs", [...PNPM, "add", tarball, ...tools]);
});
afterAll(() => stranger.leave());

const PROJECTS = ["ESM with npm", "CommonJS with pnpm"];
const NODES = ["Node 20", "the newest Node"];
const WAYS = ["npx heddle run program.ts", "npx tsx program.ts", "node program.js"];

test.each([
  ["publint", "--strict"],
  ["attw", "--profile=node16", "--ignore-rules=cjs-resolves-to-esm"],
])("%s accepts the tarball", async (tool, ...flags) => {
  const { code, stdout, stderr } = await start(`${ROOT}node_modules/.bin/${tool}`, [tarball, ...flags]).ended;
  expect(code, stdout + stderr).toBe(0);
});

test("the build leaves nothing in the temporary folder", () => {
  expect(readdirSync(buildTemp)).toEqual([]);
});

describe.each(PROJECTS)("%s", (project) => {
  test("the first program's types check", async () => {
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node"];
    expect(await stranger.run(["npx", "tsc", ...flags, "program.ts"], { cwd: projects[project] })).toBe("");
  });

  describe.each(NODES)("on %s", (version) => {
    const where = () => ({ cwd: projects[project], node: nodes[version] });

    test("a test cluster runs under node:test", async () => {
      expect(await stranger.run(["npx", "tsx", "--test", "--test-reporter=tap", "tested.ts"], where())).toContain(
        "# pass 1",
      );
    });

    test.each(WAYS)("%s runs embedded, and says nothing else", async (way) => {
      expect(await stranger.start(way.split(" "), where()).ended).toMatchObject({ code: 0, stdout: "5\n", stderr: "" });
    });
  });
});

// "on a cluster without nodes" starts a third, with npm on this Node.js.
test.each([
  [PROJECTS[0], NODES[1]],
  [PROJECTS[1], NODES[0]],
])("%s on %s runs in each way under heddle up", async (project, version) => {
  const script = `test -n "$HEDDLE_REDIS_URL" && ${WAYS.join(" && ")}`;
  const where = { cwd: projects[project], node: nodes[version] };
  expect(await stranger.run(["npx", "heddle", "up", "--", "sh", "-c", script], where)).toBe("5\n5\n5\n");
});

test("it runs a workflow and a cached pipeline", () => expectGuidesToRun(projects["ESM with npm"]));

test("it installs from a git URL", async () => {
  const repository = join(stranger.root, "heddle.git");
  execFileSync("git", ["clone", "--quiet", "--bare", "--no-hardlinks", ROOT, repository]);
  const url = `git+${pathToFileURL(stranger.give(repository))}`;
  const cwd = await makeProject("from git", "module", ["npm", "install", url]);
  expect(await stranger.run(["npx", "heddle", "run", "program.ts"], { cwd })).toBe("5\n");
  await expectGuidesToRun(cwd);
  expect(existsSync(join(cwd, "node_modules/heddle/dist/dashboard/index.html"))).toBe(true);
  const megabytes = parseInt(execFileSync("du", ["-sm", "node_modules"], { cwd, encoding: "utf8" }));
  expect(megabytes).toBeLessThan(80);
});

describe("on a cluster without nodes", () => {
  const heddle = ["node", "node_modules/heddle/dist/cli/main.js"];
  let up, options;
  beforeAll(async () => {
    const cwd = projects["ESM with npm"];
    up = stranger.start([...heddle, "up", "--nodes", "0"], { cwd });
    await up.printed("Press Ctrl-C", 120_000);
    const settings = Array.from(up.stdout.matchAll(/^export (\w+)='?(.*?)'?$/gm), (match) => match.slice(1));
    options = { cwd, env: Object.fromEntries(settings) };
  });
  afterAll(() => up?.kill("SIGTERM"));

  async function withNode(node, flags, body) {
    const daemon = stranger.start([...heddle, "node", "--cpus", "1", ...flags], { ...options, node });
    await daemon.printed("has joined");
    await body().finally(() => daemon.kill("SIGTERM"));
  }

  test.each([NODES, NODES.toReversed()])("values cross between a driver on %s and a node on %s", (driver, node) =>
    withNode(nodes[node], [], async () => {
      const seen = JSON.parse(await stranger.run(["node", "values.mjs"], { ...options, node: nodes[driver] }));
      console.log(seen);
      expect(parseInt(seen.driver)).not.toBe(parseInt(seen.node));
    }),
  );

  describe("real packages give in a task what they give in the driver, on a node that cannot see the app", () => {
    let database;
    beforeAll(async () => void (database = await stranger.startPostgres()));
    afterAll(() => database?.stop());

    test.each([
      ["npm", "the newest Node", ["npm", "install"], { "package.json": `{ "workspaces": ["app"] }` }],
      ["pnpm", "Node 20", [...PNPM, "install"], { "package.json": "{}", "pnpm-workspace.yaml": "packages: [app]" }],
    ])("in a workspace of %s, with a driver on %s", async (name, driver, install, files) => {
      const root = fill(join(stranger.home, `${name} workspace`), files);
      const cwd = join(root, "app");
      cpSync(new URL("app", import.meta.url), cwd, { recursive: true });
      await stranger.run(install, { cwd: stranger.give(root) });
      const font = createRequire(join(cwd, "main.ts")).resolve("dejavu-fonts-ttf/ttf/DejaVuSerif.ttf");
      cpSync(font, join(cwd, "assets/font.ttf"));
      const command = ["node", join(options.cwd, heddle[1]), "run", "main.ts", root];
      const env = { ...options.env, DATABASE_URL: database.url };
      await withNode(nodes[NODES.find((other) => other !== driver)], [], async () => {
        const { here, there } = JSON.parse(await stranger.run(command, { cwd, env, node: nodes[driver] }));
        expect(there).toEqual(here);
        expect(there).toEqual({
          pdfkit: [expect.any(Number), true, true],
          sharp: ["webp", 40, 20],
          pg: 42,
          pino: "INFO: hello\n",
          typeorm: ["Looms", true, "Ann"],
          "p-limit": "ESM only",
        });
      });
      expect(existsSync(root)).toBe(false);
    });
  });

  test("the dashboard is in the package", async () => {
    const [, url] = await up.printed(/Dashboard: (\S+)/);
    const page = await (await fetch(url)).text();
    const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], url));
    expect(script.headers.get("content-type")).toMatch(/javascript/);
  });

  test("the Python executor is in the package", () =>
    withNode(process.execPath, ["--executor", "python=python3 tasks.py"], async () => {
      expect(await stranger.run(["node", "python.mjs"], options)).toBe("42\n");
    }));
});
