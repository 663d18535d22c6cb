// A task gives what its function gives in the driver, on a node that cannot see the driver's files.
import { join } from "node:path";
import { expect, test } from "vitest";
import { outputOf } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { sharedCluster } from "../support/scene.js";
import { agreement, COMPARE, linkedProject, KEEPING_CODE, tasksOf } from "./support.js";

const cluster = sharedCluster(KEEPING_CODE);
const json = JSON.stringify;
const compared = async (child) => JSON.parse(await outputOf(child));
const NODE = `import { fork } from "node:child_process";
  import { once } from "node:events"; import { readFileSync } from "node:fs"; import { join } from "node:path";
  import { createRequire } from "node:module"; import { Worker } from "node:worker_threads";`;
const ANSWER_WASM = Buffer.from("0061736d010000000105016000017f03020100070501016100000a06010400412a0b", "hex");
const thread = (name) => `async () => (await once(new Worker(new URL("./${name}", import.meta.url)), "message"))[0]`;

const DECORATORS = `export const seen = {};
  Reflect.metadata = (key, value) => (target, name) => void (key === "design:type" && (seen[name] = value.name));
  export const field = () => {};`;

const FILES = {
  "package.json": json({ type: "module", imports: { "#word": "./word.js" } }),
  "tsconfig.json": `\uFEFF{ // as people save it\r\n "compilerOptions": { "paths": { "@lib/*": ["./lib/*"] }, } }`,
  "word.js": `export default "word";`,
  "assets/é [1] #2.txt": "letter",
  "assets/answer.wasm": ANSWER_WASM,
  "data.json": `\uFEFF{ "size": 3 }`,
  "lib/index.ts": `export enum Colour { Red = "red" }`,
  "lib/fail.ts": `type Padding = 1;\r\n\r\nexport function fail(): Padding {\r\n  throw new Error();\r\n}`,
  "plugins/upper.ts": `export default (text: string) => text.toUpperCase();`,
  "threads/plain.mjs": `import { parentPort } from "node:worker_threads"; import esm from "esm-only"; parentPort.postMessage(esm);`,
  "threads/typed.ts": `import { parentPort } from "node:worker_threads"; import { Colour } from "@lib/index"; parentPort!.postMessage(Colour.Red);`,
  "threads/forked.ts": `import { Colour } from "@lib/index"; process.send!(Colour.Red);`,
  "sloppy.cjs": `total = 010; with (Math) exports.total = max(total, 1); exports.isProgram = !module.parent;`,
  "models/base.json": json({ compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata: true } }),
  "models/tsconfig.json": json({ files: [], references: [{ path: "./tsconfig.app.json" }] }),
  "models/tsconfig.app.json": json({ extends: "./base.json", compilerOptions: { target: "ES2020" }, include: ["."] }),
  "models/decorators.js": DECORATORS,
  "models/types.ts": `export interface Address {} export class Money {}`,
  "models/team.ts": `import { field } from "./decorators.js"; import { User } from "./user.js";
    export class Team { @field captain!: User; }`,
  "models/user.ts": `import { field, seen } from "./decorators.js"; import { Address, Money } from "./types.js";
    import { Team } from "./team.js";
    class Row { constructor(values: object) { Object.assign(this, values); } }
    export class User extends Row { @field email!: string; @field home!: Address; @field pay!: Money; @field team!: Team; }
    export const describe = () => ({ ...seen, kept: new User({ email: "a" }).email });`,
  "standard/decorated.ts": `const twice = (method) => () => 2 * method(); export class Sum { @twice static of() { return 4; } }`,
  "node_modules/esm-only/package.json": json({ type: "module", exports: { import: "./index.js" } }),
  "node_modules/esm-only/index.js": `export default await Promise.resolve("esm");`,
  "node_modules/old/index.js": `exports.isProgram = !module.parent;
    exports.find = (name) => require("fs").readFileSync(require("path").join(__dirname, name), "utf8");`,
  "node_modules/old/.data/any.txt": "found",
};

const CASES = {
  "a file beside it": [`() => readFileSync(join(import.meta.dirname, "assets/é [1] #2.txt"), "utf8")`, "letter"],
  wasm: [
    `async () => (await WebAssembly.instantiate(readFileSync(new URL("assets/answer.wasm", import.meta.url)))).instance.exports.a()`,
    42,
  ],
  "a computed import": ['async (name = "upper") => (await import(`./plugins/${name}.js`)).default("x")', "X"],
  "a thread": [thread("threads/plain.mjs"), "esm"],
  "a thread in TypeScript": [thread("threads/typed.ts"), "red"],
  "a forked process in TypeScript": [
    `async () => (await once(fork(join(import.meta.dirname, "threads/forked.ts")), "message"))[0]`,
    "red",
  ],
  "require of what has been imported": [
    `() => createRequire(import.meta.url)("./lib/index.js").Colour === Colour`,
    true,
  ],
  "sloppy CommonJS": [`async () => (await import("./sloppy.cjs")).default`, { total: 8, isProgram: false }],
  "one copy for import and require": [
    `async () => (await import("./sloppy.cjs")).default === createRequire(import.meta.url)("./sloppy.cjs")`,
    true,
  ],
  "an old package": [`() => [old.isProgram, old.find([".data", "any.txt"].join("/"))]`, [false, "found"]],
  "an ESM-only package": [`async () => (await import("esm-only")).default`, "esm"],
  "aliases, folders and JSON": [
    `async () => [Colour.Red, (await import("./lib")).Colour === Colour, word, size]`,
    ["red", true, "word", 3],
  ],
  "a tsconfig of its own, with metadata": [
    `async () => (await import("./models/user.js")).describe()`,
    { captain: "Object", email: "String", home: "Object", pay: "Money", team: "Team", kept: "a" },
  ],
  "standard decorators": [`async () => (await import("./standard/decorated.js")).Sum.of()`, 8],
  "source lines": [
    `() => { try { fail(); } catch ({ stack }) { return /lib\\/fail\\.ts:\\d+:\\d+/.exec(stack)[0]; } }`,
    "lib/fail.ts:4:9",
  ],
};
const HEAD = `${NODE} import old from "old"; import { Colour } from "@lib/index.js"; import word from "#word";
  import { size } from "./data.json"; import { fail } from "./lib/fail.js";`;

test.each(["on the services", "embedded"])("ordinary code, %s", async (mode) => {
  const app = linkedProject({ ...FILES, "tasks.ts": tasksOf(HEAD, CASES), "main.ts": COMPARE });
  const env = mode === "embedded" ? {} : cluster.env;
  expect(await compared(app.heddle(["run", "main.ts"], env))).toEqual(agreement(CASES));
});

test("TypeScript that its driver runs as CommonJS is CommonJS on the node", async () => {
  const cases = {
    names: [`() => [computed, compiled, typeof module]`, ["computed", "default", "object"]],
    places: [
      `() => readFileSync(join(__dirname, "a.txt"), "utf8") + readFileSync(new URL("b.txt", import.meta.url))`,
      "ab",
    ],
  };
  const app = linkedProject({
    "package.json": "{}",
    "a.txt": "a",
    "b.txt": "b",
    "node_modules/loose/index.js": `exports["comp" + "uted"] = "computed"; exports.__esModule = true; exports.default = "default";`,
    "tasks.ts": tasksOf(
      `${NODE} import compiled, { computed } from "loose";
      import { fileURLToPath } from "node:url"; const __filename = fileURLToPath(import.meta.url);`,
      cases,
    ),
    "main.ts": COMPARE,
  }).link();
  const child = app.node([join(ROOT, "node_modules/tsx/dist/cli.mjs"), "main.ts"], cluster.env);
  expect(await compared(child)).toEqual(agreement(cases));
});

const version = (name, text, more = {}) => ({
  "package.json": json({ name, version: "1.0.0", ...more }),
  "index.js": `module.exports = ${text};`,
});
const below = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

test.each([
  [
    "npm",
    {
      "package.json": json({ workspaces: ["packages/*"] }),
      ...below("node_modules/dep", version("dep", `"new"`)),
      ...below("packages/lib/node_modules/dep", version("dep", `"old"`)),
    },
    { "node_modules/@app/lib": "../../packages/lib" },
  ],
  [
    "pnpm",
    {
      "pnpm-workspace.yaml": "packages: [packages/*]",
      ...below(
        "node_modules/.pnpm/dep@2/node_modules/dep",
        version("dep", `require("inner")`, { dependencies: { inner: "1" } }),
      ),
      ...below("node_modules/.pnpm/inner@1/node_modules/inner", version("inner", `"new"`)),
      ...below("node_modules/.pnpm/dep@1/node_modules/dep", version("dep", `"old"`)),
    },
    {
      "node_modules/.pnpm/dep@2/node_modules/inner": "../../inner@1/node_modules/inner",
      "packages/app/node_modules/dep": "../../../node_modules/.pnpm/dep@2/node_modules/dep",
      "packages/app/node_modules/@app/lib": "../../../lib",
      "packages/lib/node_modules/dep": "../../../node_modules/.pnpm/dep@1/node_modules/dep",
    },
  ],
])("in a workspace of %s, each module finds its own packages", async (_, files, links) => {
  const cases = { found: [`() => [dep, ...lib()]`, ["new", "old", "shared"]] };
  const app = linkedProject(
    {
      ...files,
      "packages/lib/package.json": json({ name: "@app/lib", type: "module", exports: "./src/index.ts" }),
      "packages/lib/shared.txt": "shared",
      "packages/lib/src/index.ts": `${NODE} import dep from "dep";
        export const lib = (): string[] => [dep, readFileSync(new URL("../shared.txt", import.meta.url), "utf8")];`,
      "packages/app/package.json": json({ type: "module" }),
      "packages/app/tasks.ts": tasksOf(`import dep from "dep"; import { lib } from "@app/lib";`, cases),
      "packages/app/main.ts": COMPARE,
    },
    links,
  );
  expect(await compared(app.heddle(["run", "packages/app/main.ts"], cluster.env))).toEqual(agreement(cases));
});
