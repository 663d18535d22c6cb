import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { versionInPlace } from "../../../src/client/code/in-place.js";
import { parseRuntimeEnv } from "../../../src/client/code/runtime-env.js";
import { tracedVersion } from "../../../src/client/code/traced.js";
import { seeded } from "../../chaos/random.js";
import { project } from "../../support/project.js";
import { range } from "../../support/range.js";

const packageOf = (name, version, more = {}) => ({
  [`node_modules/${name}/package.json`]: JSON.stringify({ name, version, ...more }),
  [`node_modules/${name}/index.js`]: "module.exports = (value) => value;",
});

const FILES = {
  "app.ts": `
    import { main, task } from "heddle";
    import { readFileSync } from "node:fs";
    import used from "used";
    import unused from "unused";
    import { clean, other } from "./lib/index.js";
    import settings from "./settings.json";
    import "./patch.js";
    const RATE = 2;
    const UNUSED = 3;
    export const mine = task("mine", (text: string) => { const theirs = clean(text); return used(theirs) + RATE + settings.tax; }, { cache: true, cpu: 1 });
    export const theirs = task("theirs", () => unused(other()) + UNUSED + readFileSync(new URL("words.txt", import.meta.url)));
    export const caller = task("caller", () => theirs.remote(process.env.REGION, readFileSync("rates.csv")));
    await main(async () => console.log("started", theirs));`,
  "lib/index.ts": `export * from "./text.js"; export { other } from "./other.js";`,
  "lib/text.ts": `export const table = { a: 1 }; const trim = (t) => t.trim(); export function clean(t) { return trim(t) + table.a; } export const spare = 4;`,
  "lib/other.ts": `export const other = () => 5;`,
  "patch.ts": `import { table } from "./lib/text.js"; table.a = 6;`,
  "settings.json": `{ "tax": 7 }`,
  "words.txt": "one",
  "rates.csv": "1,2",
  ...packageOf("used", "1.0.0", { dependencies: { inner: "*" } }),
  ...packageOf("inner", "1.0.0"),
  ...packageOf("unused", "1.0.0"),
};

async function reachesOf(files, { isEmbedded = false, entry = "app.ts", env = {} } = {}) {
  const { cwd } = project(files);
  const request = { modules: [join(cwd, entry)], environment: parseRuntimeEnv({ env }), cwd };
  const version = await (isEmbedded
    ? versionInPlace(request, new Map(), async () => request)
    : tracedVersion(request, undefined));
  return new Map(version.manifest.reaches);
}

const edited = (path, from, to) => (
  expect(FILES[path]).toContain(from),
  { ...FILES, [path]: FILES[path].replace(from, to) }
);
const changed = (before, after) =>
  ["mine", "theirs", "caller"].filter((name) => before.get(name).hash !== after.get(name).hash);
const ALL = ["mine", "theirs", "caller"];

test.each([
  ["a moved checkout", "app.ts", "", "", []],
  ["a comment and a type", "app.ts", "(text: string) =>", "/* why */ (\n  text: any,\n) =>", []],
  ["the program itself", "app.ts", "started", "begun", []],
  ["a task's CPUs", "app.ts", "cpu: 1", "cpu: 2", []],
  ["an export that nobody uses", "lib/text.ts", "spare = 4", "spare = 5", []],
  ["a new task", "app.ts", "const RATE", `task("third", () => 1); const RATE`, []],
  ["a constant", "app.ts", "RATE = 2", "RATE = 3", ["mine"]],
  ["a helper's helper", "lib/text.ts", "t.trim()", "t.trimEnd()", ["mine"]],
  ["imported JSON, which another may read as a file", "settings.json", "7", "8", ALL],
  ["a package's version", "node_modules/used/package.json", "1.0.0", "1.0.1", ["mine"]],
  ["a package's dependency", "node_modules/inner/package.json", "1.0.0", "1.0.1", ["mine"]],
  ["another task, and so its caller", "app.ts", "UNUSED = 3", "UNUSED = 4", ["theirs", "caller"]],
  ["what is exported through another module", "lib/other.ts", "5", "6", ["theirs", "caller"]],
  ["another task's package", "node_modules/unused/package.json", "1.0.0", "2.0.0", ["theirs", "caller"]],
  ["a file beside the module", "words.txt", "one", "two", ["theirs", "caller"]],
  ["a module's effect", "patch.ts", "6", "7", ALL],
])("%s", async (_, path, from, to, tasks) => {
  expect(changed(await reachesOf(FILES), await reachesOf(edited(path, from, to)))).toEqual(tasks);
});

test("the environment counts, and embedded so do the driver's variables and the files that are opened by name", async () => {
  expect(changed(await reachesOf(FILES), await reachesOf(FILES, { env: { MODE: "test" } }))).toEqual(ALL);
  const isEmbedded = true;
  const before = await reachesOf(FILES, { isEmbedded });
  expect(changed(before, await reachesOf(edited("rates.csv", "2", "3"), { isEmbedded }))).toEqual(["caller"]);
  vi.stubEnv("REGION", "north");
  expect(changed(before, await reachesOf(FILES, { isEmbedded }).finally(vi.unstubAllEnvs))).toEqual(["caller"]);
});

test.each([
  ["another schema", "{ input: scaled }", "input: scaled", "input: same", true],
  ["a schema's own code", "{ input: scaled }", "value * 2", "value * 3", true],
  ["a schema in a constant", "SHARED", "value * 2", "value * 3", true],
  ["a schema in a spread", "{ ...SHARED, cpu: 1 }", "value * 2", "value * 3", true],
  ["a target", `{ target: "db/a" }`, "db/a", "db/b", true],
  ["a version", "{ cache: { version: 1 } }", "version: 1", "version: 2", true],
  ["a ttl", `{ cache: { version: 1, ttl: "1h" } }`, "1h", "2h", false],
  ["CPUs beside a schema", "{ cpu: 1, input: scaled }", "cpu: 1", "retries: 1, cpu: 2", false],
  ["CPUs beside a spread", "{ ...SHARED, cpu: 1 }", "cpu: 1", "cpu: 2", false],
  ["a batch that nobody calls", "{}", "items.map(String)", "items.map(Number)", false],
])("for a task and for its caller, a change of %s", async (_, options, from, to, counts) => {
  const app = `
    import { batch, task } from "heddle";
    const mine = task("mine", (value) => value, ${options});
    const caller = task("caller", () => mine.remote(1), { cache: true });
    const theirs = task("theirs", () => 1);
    const many = batch("many", (items) => items.map(String));`;
  const schemas = `
    const same = { "~standard": { validate: (value) => ({ value }) } };
    const scaled = { "~standard": { validate: (value) => ({ value: value * 2 }) } };
    const SHARED = { cache: true, input: scaled };`;
  const [before, after] = [schemas + app, (schemas + app).replaceAll(from, to)];
  const tasks = changed(await reachesOf({ "app.ts": before }), await reachesOf({ "app.ts": after }));
  expect(tasks).toEqual(counts ? ["mine", "caller"] : []);
});

test("code that does not mention the cache is not analyzed", async () => {
  expect((await reachesOf(edited("app.ts", "cache: true,", ""))).size).toBe(0);
});

/** Each makes a module that exports `v`, from a number of its own and the `v` of an earlier module. */
const FORMS = [
  (n, from) => `import { v as w } from "${from}"; export const v = () => w() + ${n}; export const idle = ${n};`,
  (n, from) => `import * as m from "${from}"; const k = ${n}; export function v() { return m.v() * 3 + k; }`,
  (n, from) => `export * from "${from}"; export const idle = () => ${n};`,
  (n, from) =>
    `import { v as w } from "${from}"; let k = 0; const set = () => (k = ${n}); set(); const u = () => w() + k; export { u as v };`,
  (n, from) =>
    `import { v as w } from "${from}"; const o = {}, alias = o; alias.k = ${n}; export const v = () => w() + o.k;`,
  (n, from) =>
    `import { v as w } from "${from}"; class C { static k = ${n}; get k() { return C.k; } } export const v = () => w() + new C().k;`,
  (n, from) =>
    `import { v as w } from "${from}"; const k = ${n}; export const v = (x = k) => { const k = 1; return w() + x + k; };`,
  (n, from) => `import { v as w } from "${from}"; globalThis.g = (globalThis.g ?? 0) * 2 + ${n}; export const v = w;`,
  (n, from) =>
    `import { v as w } from "${from}"; const k = ${n}; const { a = k } = {}; export const v = () => w() + { a }.a;`,
  (n, from) => `import { v as w } from "${from}"; const k = ${n}; export const v = () => w() + eval("k");`,
  (n, from) =>
    `import { v as w } from "${from}"; let k; const variable = (_, to) => (k = to); variable("k", ${n}); export const v = () => w() + k;`,
  (n, from) => `const k = ${n}; const m = await import("${from}"); export const v = () => m.v() + k;`,
];

test("under seeded edits, a task whose hash is the same gives the same result", async () => {
  const counts = { same: 0, changed: 0 };
  for (const seed of range(12)) {
    const below = seeded(seed);
    const modules = range(6).map((index) => ({ form: below(FORMS.length), number: below(9), from: below(index + 1) }));
    const roots = range(3).map(() => 1 + below(6));
    const look = async () => {
      const files = {
        "m0.mjs": "export const v = () => globalThis.g ?? 0;",
        ...Object.fromEntries(
          modules.map(({ form, number, from }, index) => [`m${index + 1}.mjs`, FORMS[form](number, `./m${from}.mjs`)]),
        ),
        "app.mjs": roots
          .map(
            (root, at) =>
              `import { v as v${at} } from "./m${root}.mjs"; task("t${at}", () => v${at}(), { cache: true });`,
          )
          .join("\n"),
        "run.mjs": `const all = []; globalThis.task = (_, fn) => all.push(fn); await import("./app.mjs"); console.log(JSON.stringify(all.map((fn) => fn())));`,
      };
      const reaches = await reachesOf(files, { entry: "app.mjs" });
      const results = JSON.parse(
        spawnSync(process.execPath, ["run.mjs"], { cwd: project(files).cwd }).stdout.toString(),
      );
      return results.map((result, at) => [reaches.get(`t${at}`).hash, result]);
    };
    const known = new Map(await look());
    for (let count = 0; count < 3; count++) {
      const module = modules[below(6)];
      if (below(3) === 0) module.form = below(FORMS.length);
      else module.number++;
      for (const [hash, result] of await look()) {
        counts[known.has(hash) ? "same" : "changed"]++;
        expect(result, `seed ${seed}`).toBe(known.get(hash) ?? result);
        known.set(hash, result);
      }
    }
  }
  expect(Math.min(counts.same, counts.changed)).toBeGreaterThan(20);
});
