import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { json, outputOf, succeed } from "../support/commands.js";
import { fill } from "../support/files.js";
import { expectOutput, expectRefusal, IMPORTS, project } from "../support/project.js";
import { npmRegistry } from "../support/registry.js";
import { sharedCluster, startCluster } from "../support/scene.js";
import { KEEPING_CODE } from "./support.js";

const cluster = sharedCluster(KEEPING_CODE);
const FS = `${IMPORTS} import { readFileSync, writeFileSync } from "node:fs"; import { join } from "node:path";`;
const LETTER = {
  "letter.txt": "one",
  "node_modules/sign/index.js": `module.exports = "Ann";`,
  "tasks.ts": `${FS} import sign from "sign";
    export const read = task("read", () => readFileSync(new URL("letter.txt", import.meta.url), "utf8") + sign);`,
};

test("a run uploads only what has changed, and what its tasks write does not reach the next", async () => {
  const app = project({
    ...LETTER,
    "main.ts": `${FS} import { read } from "./tasks.js";
      const scribble = task("scribble", () => writeFileSync(new URL("letter.txt", import.meta.url), "scribbled"));
      main(async () => (console.log(await get(read.remote())), get(scribble.remote())));`,
  });
  const uploads = async (output) => {
    const before = await cluster.blobs();
    await expectOutput(app.heddle(["run", "main.ts"], cluster.env), output);
    return (await cluster.blobs()).filter((key) => !before.includes(key)).length;
  };
  // The manifest, and layers of packages, modules and other files.
  expect([await uploads("oneAnn\n"), await uploads("oneAnn\n")]).toEqual([4, 0]);
  fill(app.cwd, { "letter.txt": "two" });
  expect(await uploads("twoAnn\n")).toBe(2);
  expect(await cluster.check()).toEqual([]);
});

test("a late module is shipped ahead of its calls, even at the program's end, beside the others as they were", async () => {
  const app = project({
    "late.ts": `${IMPORTS} export const late = task("late", (n: number) => console.log("late", n));`,
    "early.ts": `${IMPORTS} export const early = task("early", () => 1);`,
    "main.ts": `${FS} import { early } from "./early.js";
      main(async () => {
        writeFileSync("early.ts", readFileSync("early.ts", "utf8").replace("=> 1", "=> 2"));
        (await import("./late.js")).late.remote(early.remote());
      });`,
  });
  await expectOutput(app.heddle(["run", "main.ts"], cluster.env), "[late@node-1] late 1\n");
});

test("a rollback runs the old version's files and packages", async () => {
  const { cwd } = project(LETTER);
  const deploy = () => outputOf(cluster.heddle(["deploy", "tasks.ts", "--name", "letters"], { cwd }));
  const read = async () => (await json(cluster, "submit", "letters", "read", "--wait")).value;
  await deploy();
  fill(cwd, { "letter.txt": "two", "node_modules/sign/index.js": `module.exports = "Bo";` });
  await deploy();
  rmSync(cwd, { recursive: true });
  expect(await read()).toBe("twoBo");
  await succeed(cluster, "deploy", "--name", "letters", "--rollback");
  expect(await read()).toBe("oneAnn");
});

test("a dry run lists what would go and what is left out, with no services", async () => {
  const app = project({
    ...LETTER,
    ".env": "",
    "tasks.ts": `${LETTER["tasks.ts"]} export const env = join(__dirname, ".env");`,
  });
  const lines = (await outputOf(app.heddle(["deploy", "tasks.ts", "--name", "a", "--dry-run"]))).trim().split("\n");
  expect(lines.map((line) => line.replace(/ +[\d.]+ \w*B +/, " ").replace(/version .*\)/, "V"))).toEqual([
    "Would deploy a, V: read",
    "",
    expect.stringMatching(/^PATH +SIZE +WHY$/),
    "letter.txt for tasks.ts",
    "tasks.ts for its tasks",
    "node_modules/sign/ package",
    "",
    "Left out unless --file names them:",
    ".env",
  ]);
});

test("what could not be traced gives an error with the remedy, and the remedy works", async () => {
  const source = (files) => `${FS}
    const open = task("open", (name: string) => readFileSync(join(import.meta.dirname, name), "utf8"));
    const openHere = task("openHere", (name: string) => readFileSync(name, "utf8"));
    const load = task("load", async (name: string) => (await import(name)).default);
    main(async () => {
      for (const ref of [open.remote("a b.txt"), openHere.remote("a b.txt"), load.remote("./c.js"), load.remote("d")])
        console.log(await get(ref).catch(({ message }) => /(If the|To give).*/.exec(message)[0]));
    }, { runtimeEnv: { files: ${JSON.stringify(files)} } });`;
  const app = project({
    "a b.txt": "a",
    "c.js": `module.exports = "c";`,
    "node_modules/d/index.js": `module.exports = "d";`,
    "without.ts": source([]),
    "with.ts": source(["a b.txt", "c.js", "node_modules/d"]),
  });
  const remedy = (name) => `If the driver has "${name}", it was not shipped: name it in runtimeEnv.files.\n`;
  await expectOutput(
    app.heddle(["run", "without.ts"], cluster.env),
    `${["a b.txt", "a b.txt", "c.js"].map(remedy).join("")}To give executors that package, list "d" in ` +
      `runtimeEnv.packages, or name "node_modules/d" in runtimeEnv.files.\n`,
  );
  await expectOutput(app.heddle(["run", "with.ts"], cluster.env), "a\na\nc\nd\n");
});

test.each([
  [`readFileSync(new URL(".env", import.meta.url));`, /tasks\.ts throws on import.*".env".*runtimeEnv\.files/],
  [`import "./bad.js";`, /Syntax error at bad\.ts:2:7/],
  [`import "./absent.js";`, /Cannot find module 'absent\.js'/],
])("a deploy is refused if its files are not enough: %s", async (source, message) => {
  const app = project({ ".env": "", "bad.ts": "\nconst = 1;", "tasks.ts": `${FS} ${source} task("one", () => 1);` });
  await expectRefusal(app.heddle(["deploy", "tasks.ts", "--name", "a", "--dry-run"]), message);
});

test("a node with another ABI installs a native package at the driver's version, and no other", async () => {
  const addon = (version, text) => ({
    "package.json": JSON.stringify({ name: "addon", version }),
    "index.js": `module.exports = "${text} ${version}";`,
    "build/Release/addon.node": "node_register_module_v1",
  });
  const env = await npmRegistry({
    "addon@1.0.0": addon("1.0.0", "installed"),
    "addon@1.1.0": addon("1.1.0", "installed"),
  });
  const cluster = await startCluster({ nodes: [{ env }] });
  const app = project({
    "node_modules/plain/index.js": `module.exports = ["shipped", require("addon")];`,
    "main.ts": `${IMPORTS} import plain from "plain";
      const look = task("look", () => plain.join());
      if (process.argv[2]) Object.defineProperty(process.versions, "modules", { value: process.argv[2] });
      main(async () => console.log(await get(look.remote()).catch(({ message }) => message)));`,
  });
  fill(`${app.cwd}/node_modules/plain/node_modules/addon`, addon("1.0.0", "shipped"));
  await expectOutput(app.heddle(["run", "main.ts", "1"], cluster.env), "shipped,installed 1.0.0\n");
  fill(app.cwd, {
    "node_modules/plain/package.json": JSON.stringify({ dependencies: { addon: "github:team/addon" } }),
  });
  const refused = await outputOf(app.heddle(["run", "main.ts", "1"], cluster.env));
  expect(refused).toMatch(/cannot run addon@1\.0\.0.*from no registry.*runtimeEnv\.packages/);
  fill(app.cwd, { "node_modules/plain/package.json": "{}" });
  await expectOutput(app.heddle(["run", "main.ts"], cluster.env), "shipped,shipped 1.0.0\n");
});
