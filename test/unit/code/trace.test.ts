import { generateKeyPairSync } from "node:crypto";
import { chmodSync, mkdirSync, realpathSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { contentsOf } from "../../../src/client/code/contents.js";
import { parseRuntimeEnv } from "../../../src/client/code/runtime-env.js";
import { tracedVersion } from "../../../src/client/code/traced.js";
import { fill, folderWith } from "../../support/files.js";

const KEY = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
const FS = `import fs, { readFileSync, readdirSync } from "node:fs"; import { readFile } from "node:fs/promises";
  import path, { join } from "node:path"; import { fileURLToPath } from "node:url"; void [fs, path];`;

function versionOf(folder, runtimeEnv = {}, entry = "tasks.ts") {
  const cwd = realpathSync(folder);
  return tracedVersion({ modules: [join(cwd, entry)], environment: parseRuntimeEnv(runtimeEnv), cwd }, undefined);
}

/** The paths that would be shipped besides the module with this source, and those that are withheld. */
async function shipped(source, files, runtimeEnv = {}) {
  const contents = contentsOf(await versionOf(folderWith({ "tasks.ts": FS + source, ...files }), runtimeEnv));
  const paths = [...contents.files, ...contents.packages].map(({ path }) => path);
  return { paths: paths.filter((path) => path !== "tasks.ts"), withheld: contents.withheld };
}

const installed = (name, json = {}, files = {}) =>
  Object.fromEntries(
    Object.entries({
      "package.json": JSON.stringify({ name, version: "1.0.0", ...json }),
      "index.js": "",
      ...files,
    }).map(([path, text]) => [`node_modules/${name}/${path}`, text]),
  );

describe("what is traced", () => {
  const FILES = {
    "a.txt": "",
    "b.txt": "",
    "t/x.hbs": "",
    "t/deep/y.hbs": "",
    "t/z.css": "",
    "p/one.ts": "",
    "w.mts": "",
    "root.ts": "export const ROOT = import.meta.dirname;",
  };

  test.each([
    [`readFileSync(new URL("a.txt", import.meta.url))`, ["a.txt"]],
    [`readFile(join(import.meta.dirname, "a.txt"))`, ["a.txt"]],
    [`readFileSync(__dirname + "/a.txt")`, ["a.txt"]],
    [`const here = path.dirname(fileURLToPath(import.meta.url)); load(path.resolve(here, "b.txt"))`, ["b.txt"]],
    ["(name) => readFileSync(join(__dirname, `t/${name}.hbs`))", ["t/deep/y.hbs", "t/x.hbs"]],
    [`readdirSync(join(__dirname, "t"))`, ["t/deep/y.hbs", "t/x.hbs", "t/z.css"]],
    [`const beside = (name) => readFileSync(join(__dirname, name)); beside("b.txt")`, ["b.txt"]],
    [`const beside = (name) => new URL(name, import.meta.url); beside("t/z.css")`, ["t/z.css"]],
    ["(name) => import(`./p/${name}.js`)", ["p/one.ts"]],
    [`(name) => require("./p/" + name)`, ["p/one.ts"]],
    [`const paths = { one: "./p/one.js" }; (name) => import(paths[name])`, ["p/one.ts"]],
    [`new Worker(new URL("./w.mts", import.meta.url))`, ["w.mts"]],
    [
      `readdirSync(import.meta.dirname).map((name) => import(new URL(name, import.meta.url)))`,
      ["a.txt", "b.txt", "root.ts", "w.mts"],
    ],
    [`glob(__dirname + "/**/*.{hbs,njk}")`, ["t/deep/y.hbs", "t/x.hbs"]],
    [`glob("t/*.css", { cwd: import.meta.dirname })`, ["t/z.css"]],
    [`import { ROOT } from "./root.js"; fs.existsSync(join(ROOT, "t/z.css"))`, ["root.ts", "t/z.css"]],
    [`path.resolve("./a.txt"); new Promise((resolve) => resolve(require(name))); readFileSync("./b.txt")`, []],
    [`import type { One } from "./p/one.js"; // import "./w.mjs"`, []],
    [`readFileSync("a.txt"); readFileSync(path.resolve("b.txt")); readdirSync(join(process.cwd(), "t"))`, []],
    [`const here = path.dirname(fileURLToPath(import.meta.url)); use(here); readFileSync("a.txt");`, []],
    [`export default (name) => readFileSync(join(__dirname, name)); stream.on("t");`, []],
    [`readFileSync("/etc/passwd"); use(__dirname, join(__dirname, ".."))`, []],
    [`import { main } from "heddle"; main(async () => readFileSync(join(__dirname, "a.txt")))`, []],
  ])("%s", async (source, paths) => {
    expect((await shipped(source.replace(/(^|; )(\(name\) =>)/, "$1export default $2"), FILES)).paths).toEqual(paths);
  });

  test("a package goes with what it declares or imports, and without its tools", async () => {
    const json = {
      dependencies: { needed: "1" },
      peerDependenciesMeta: { driver: {}, absent: {} },
      devDependencies: { tool: "1" },
    };
    const files = {
      ...installed("orm", json, { "index.js": `require(".generated/client")`, "test.js": `require("tool")` }),
      ...Object.assign(
        {},
        ...["needed", "driver", "tool", "unused", "listed", "pretty"].map((name) => installed(name)),
      ),
      "node_modules/.generated/client/index.js": "",
    };
    const source = `import "orm"; import "listed"; import "heddle"; log({ target: "pretty" });`;
    expect((await shipped(source, files, { packages: ["listed"] })).paths).toEqual(
      [".generated", "driver", "needed", "orm", "pretty"].map((name) => `node_modules/${name}`),
    );
  });

  test("a package's optional import goes if the project depends on it, and JavaScript takes no alias", async () => {
    const folder = folderWith({
      "package.json": `{ "dependencies": { "yaml": "1" } }`,
      "tsconfig.json": `{ "compilerOptions": { "baseUrl": "." } }`,
      "config.json": "{}",
      "tasks.js": `require("config");`,
      ...installed("config", { devDependencies: { yaml: "1" } }, { "index.js": `try { require("yaml") } catch {}` }),
      ...installed("yaml"),
    });
    expect(contentsOf(await versionOf(folder, {}, "tasks.js")).packages.map(({ name }) => name)).toEqual([
      "config",
      "yaml",
    ]);
  });

  test("named scripts that nothing imports have no say in how the rest is loaded", async () => {
    const files = {
      "package.json": "{}",
      "tasks.ts": "",
      "more/seed.ts": "await 1; export {};",
      "more/a/tsconfig.json": `{ "extends": "absent" }`,
      "more/a/index.ts": "",
      "more/b/package.json": "<%= name %>",
      "more/b/index.js": "",
    };
    const version = await versionOf(folderWith(files), { files: ["more"] });
    expect([contentsOf(version).files.length, version.manifest.prefersModules]).toEqual([7, false]);
  });

  test("a named module brings its imports, and a named package its dependencies", async () => {
    const files = {
      "p/one.js": `require("../two")`,
      "two.js": "",
      ...installed("a", { dependencies: { b: "1" } }),
      ...installed("b"),
    };
    const { paths } = await shipped("", files, { files: ["p", "node_modules/a"] });
    expect(paths).toEqual(["p/one.js", "two.js", "node_modules/a", "node_modules/b"]);
  });
});

describe("secrets", () => {
  const SECRETS = {
    ".env": "A=1",
    "config/.aws/credentials": "",
    "config/.env.production": "",
    "config/account.json": JSON.stringify({ private_key: KEY }),
    "config/id_ed25519": "",
    "config/prod.env": "",
    "config/signing": KEY,
    "config/tls.key": "",
  };
  const FILES = { ...SECRETS, "config/plain.json": "{}" };

  test.each([
    [`readFileSync(join(__dirname, ".env")); readdirSync(join(__dirname, "config"));`, []],
    ["export default (name) => readFileSync(join(__dirname, `config/${name}`));", []],
    [`import "./config/account.json"; import "./config/plain.json";`, []],
    [`import "./config/account.json"; import "./config/plain.json"; require.resolve("./config/.aws/credentials");`, []],
    ["", ["config"]],
    ["", ["."]],
  ])("stay here: %s %s", async (source, files) => {
    const { paths, withheld } = await shipped(source, FILES, { files });
    expect(paths).toEqual(["config/plain.json"]);
    expect(withheld).toContain("config/account.json");
  });

  test("go when they are named", async () => {
    const { paths, withheld } = await shipped(`import "./config/account.json";`, FILES, {
      files: Object.keys(SECRETS),
    });
    expect([paths, withheld]).toEqual([Object.keys(SECRETS), []]);
  });

  test("are not reached through a link, nor taken from a package", async () => {
    const folder = folderWith({
      "tasks.ts": `${FS} import "a"; readdirSync(join(__dirname, "data"));`,
      ".env": "",
      "data/plain": "",
      ...installed("a", {}, { ".env": "", "test/server": KEY }),
    });
    symlinkSync("../.env", join(folder, "data/settings"));
    symlinkSync(folderWith({ token: "" }), join(folder, "data/away"));
    const { files, packages, withheld } = contentsOf(await versionOf(folder));
    expect([files.map(({ path }) => path), packages[0].files]).toEqual([["data/plain", "tasks.ts"], 2]);
    expect(withheld).toEqual(["data/away", "data/settings", "node_modules/a/test/server"]);
  });

  test("a project may itself be in a dot folder", async () => {
    const folder = folderWith({ ".work/tasks.ts": `${FS} readFileSync(join(__dirname, "a.txt"))`, ".work/a.txt": "" });
    expect(contentsOf(await versionOf(join(folder, ".work"))).files).toHaveLength(2);
  });
});

test("too much is refused by its sizes alone, with the file and who asked for it", async () => {
  const folder = folderWith({
    "tasks.ts": `import "./lib.js";`,
    "lib.ts": `${FS} readdirSync(join(__dirname, "data"))`,
    "data/huge": "",
  });
  truncateSync(join(folder, "data/huge"), 2 ** 40);
  await expect(versionOf(folder)).rejects.toThrow(/limit of 512 MiB.*data\/huge \(1 TiB, for \S*lib\.ts\).*"!PATH"/);
  expect(contentsOf(await versionOf(folder, { files: ["!data"] })).files).toHaveLength(2);
});

describe("a version", () => {
  const FILES = {
    "package.json": `{ "workspaces": ["apps/*"] }`,
    "apps/a/tsconfig.json": "{}",
    "apps/a/tasks.ts": `${FS} import "lib"; readFileSync(join(__dirname, "../../font.ttf"));`,
    "font.ttf": "font",
    ...installed("lib", { optionalDependencies: { "lib-x64": "1.0.0", "lib-arm64": "1.0.0" } }, { "data.bin": "1" }),
  };
  const ENTRY = "apps/a/tasks.ts";
  const addon = (cpu) => installed(`lib-${cpu}`, { cpu: [cpu] }, { "lib.node": cpu });

  test("is the same in another checkout, at another time, on another platform", async () => {
    const [here, there] = [folderWith({ ...FILES, ...addon("x64") }), join(folderWith({}), "other place")];
    mkdirSync(there);
    fill(there, { ...FILES, ...addon("arm64"), "unrelated.ts": "" });
    utimesSync(join(there, "font.ttf"), 1000, 1000);
    chmodSync(join(there, "font.ttf"), 0o600);
    const [first, second] = [await versionOf(here, {}, ENTRY), await versionOf(join(there, "apps/a"), {}, "tasks.ts")];
    expect(second.hash).toBe(first.hash);
    expect(JSON.stringify(first.manifest)).not.toContain(here);
    expect(first.manifest.layout.native.packages).toEqual([
      { path: "node_modules/lib", name: "lib", version: "1.0.0", isPublished: true },
    ]);
  });

  test.each([
    [{ cpu: ["x64"] }, "index.js"],
    [{}, "words.txt"],
  ])("changes with a native package's other files: %j %s", async (json, path) => {
    const files = (text) => ({ "tasks.ts": `import "a";`, ...installed("a", json, { "a.node": "", [path]: text }) });
    expect((await versionOf(folderWith(files("1")))).hash).not.toBe((await versionOf(folderWith(files("2")))).hash);
  });

  test.each([
    ["apps/a/tasks.ts", `${FILES[ENTRY]} // edited`, 1],
    ["apps/a/tsconfig.json", `{ "compilerOptions": { "useDefineForClassFields": false } }`, 1],
    ["font.ttf", "FONT", 2],
    ["node_modules/lib/data.bin", "2", 0],
  ])("changes with %s, and so does one layer", async (path, text, layer) => {
    const folder = folderWith(FILES);
    const before = await versionOf(folder, {}, ENTRY);
    const after = await versionOf(
      path.endsWith("tsconfig.json") ? folderWith({ ...FILES, [path]: text }) : fill(folder, { [path]: text }),
      {},
      ENTRY,
    );
    expect(after.hash).not.toBe(before.hash);
    expect(after.layers.flatMap(({ hash }, index) => (hash === before.layers[index].hash ? [] : [index]))).toEqual([
      layer,
    ]);
  });
});
