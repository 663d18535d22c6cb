import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectOutput, expectRefusal, IMPORTS, project, run } from "../support/project.js";

const module = (source) => `${IMPORTS}\n${source}`;
const SHOW = `const show = (ref) => get(ref).then(console.log, (error) => console.log(error.message));`;

test("a module's top level runs once in each executor, and the driver's state is not captured", async () => {
  const folder = project({
    "main.ts": module(`import { appendFileSync } from "node:fs";
      appendFileSync(new URL("loads", import.meta.url), process.pid + "\\n");
      let state = "initial";
      const look = task("look", () => process.pid + " " + state);
      main(async () => {
        state = "changed";
        console.log(JSON.stringify([...new Set(await get(Array.from({ length: 20 }, () => look.remote())))]));
      });`),
  });
  const child = folder.heddle(["run", "--cpus", "2", "main.ts"]);
  const seen = JSON.parse((await child.ended).stdout);
  const loads = readFileSync(join(folder.cwd, "loads"), "utf8").trim().split("\n");
  expect(loads).toEqual([...new Set(loads)]);
  expect(loads[0]).toBe(`${child.pid}`);
  expect(loads.slice(1).map((pid) => `${pid} initial`)).toEqual(expect.arrayContaining(seen));
});

test("a module is shipped with its imports, and one that declares nothing is not", async () => {
  const files = {
    "tasks.ts": module(`import pad from "pad"; import data from "./data.json"; import { sep } from "path";
      export const greet = task("greet", () => pad(data.word) + sep);`),
    "data.json": `{ "word": "hi" }`,
    "node_modules/pad/index.js": `module.exports = (text) => require("util").format("<%s>", text);`,
  };
  const source = `import { greet } from "./tasks.js"; console.log("driver only");
    main(async () => console.log(await get(greet.remote())));`;
  await expectOutput(run(source, files), "driver only\n<hi>/\n");
});

test.each([
  ["connecting", `await connect();\nawait get(one.remote()).finally(disconnect);`, /connect\(\).*main\.ts:3.*main\(/],
  [
    "submitting",
    `await connect().catch(() => {});\nawait get(one.remote()).finally(disconnect);`,
    /remote\(\).*main\.ts:4.*main\(/,
  ],
])("%s during the import names the module and main", async (_, source, message) => {
  await expectRefusal(run(`const one = task("one", () => 1);\n${source}`), message);
});

test("a module that throws on import fails its own tasks by name, and no others", async () => {
  const files = {
    "before.ts": module(`export const before = task("before", () => "before works");`),
    "broken.ts": module(`export const early = task("early", () => 1);
      if (process.argv[2] !== "driver") throw new Error("no model here");
      export const late = task("late", () => 1);`),
    "after.ts": module(`export const after = task("after", () => "after works");`),
    "main.ts": module(`import { before } from "./before.js"; import { early, late } from "./broken.js";
      import { after } from "./after.js"; ${SHOW}
      main(async () => { for (const each of [before, early, late, after]) await show(each.remote()); });`),
  };
  const { stdout } = await project(files).heddle(["run", "main.ts", "driver"]).ended;
  expect(stdout.trim().split("\n")).toEqual([
    "before works",
    expect.stringMatching(/"early".*on import.*no model here/),
    expect.stringMatching(/"late".*on import.*no model here/),
    "after works",
  ]);
});

test("a module that is imported after connecting is shipped at its first call", async () => {
  const files = { "late.ts": module(`export const late = task("late", (n: number) => n + 1);`) };
  const source = `const early = task("early", () => 1);
    main(async () => {
      const first = early.remote();
      const { late } = await import("./late.js");
      console.log(await get([late.remote(first), early.remote()]));
    });`;
  await expectOutput(run(source, files), "[ 2, 1 ]\n");
});

test("a codec that is imported after a task's first call reaches that task", async () => {
  const files = {
    "money.ts": `import { codec } from "heddle";
      export class Money { #cents; constructor(cents) { this.#cents = cents; } cents() { return this.#cents; } }
      codec(Money, { name: "money", encode: (money) => money.cents(), decode: (cents) => new Money(cents) });`,
  };
  const source = `const cents = task("cents", (money) => money?.cents());
    main(async () => {
      await get(cents.remote(null));
      const { Money } = await import("./money.js");
      console.log(await get(cents.remote(new Money(5))));
    });`;
  await expectOutput(run(source, files), "5\n");
});

test("a task that only an executor has seen declared is refused by name", async () => {
  const files = { "late.ts": module(`export const late = task("late", () => "late");`) };
  const source = `const outer = task("outer", async () => (await import("./late.js")).late.options({ cpu: 0.5 }).remote());
    main(() => get(outer.remote()));`;
  await expectRefusal(run(source, files), /"late" was declared while a task ran.*statically/);
});

test("modules may import each other around a top-level await", async () => {
  const files = {
    "config.ts": `export const word = await Promise.resolve("pong");`,
    "ping.ts": module(`import { word } from "./config.js"; import { pong } from "./pong.js";
      export const ping = task("ping", (last) => (last ? word : pong.remote()));`),
    "pong.ts": module(`import "./config.js"; import { ping } from "./ping.js";
      export const pong = task("pong", () => ping.remote(true));`),
  };
  const source = `import { ping } from "./ping.js"; main(async () => console.log(await get(ping.remote(false))));`;
  await expectOutput(run(source, files), "pong\n");
});

test("modules that import each other run in the order that they had in the driver", async () => {
  const files = {
    "outer.ts": module(`import { word } from "./inner.js"; const loud = word.toUpperCase();
      export const outer = task("outer", () => loud);`),
    "inner.ts": module(`import { outer } from "./outer.js"; export const word = "inner";
      export const inner = task("inner", () => outer.remote());`),
  };
  const source = `import "./outer.js"; import { inner } from "./inner.js";
    main(async () => console.log(await get(inner.remote())));`;
  await expectOutput(run(source, files), "INNER\n");
});

test("an edit to a module during an embedded run does not reach that run", async () => {
  const names = ["eager.ts", "lazy.cjs", "plugins/one.ts", "data.json", "thread.mjs"];
  const files = {
    "eager.ts": `export const eager = "before";`,
    "lazy.cjs": `exports.lazy = "before";`,
    "plugins/one.ts": `export default "before";`,
    "data.json": `"before"`,
    "thread.mjs": `import { parentPort } from "node:worker_threads"; parentPort.postMessage("before");`,
  };
  const source = `import { once } from "node:events"; import { readFileSync, rmSync, writeFileSync } from "node:fs";
    import { Worker } from "node:worker_threads"; import { eager } from "./eager.js"; import data from "./data.json";
    const look = task("look", async (name: string) => {
      if (context().attempt === 1) process.exit(1);
      const [sent] = await once(new Worker(new URL("./thread.mjs", import.meta.url)), "message");
      return [eager, (await import("./lazy.cjs")).lazy, (await import(\`./plugins/\${name}.ts\`)).default, data, sent];
    });
    main(async () => {
      for (const name of ${JSON.stringify(names)}) writeFileSync(name, readFileSync(name, "utf8").replace("before", "after"));
      rmSync("eager.ts");
      writeFileSync("main.ts", "half an edit (");
      console.log((await get(look.remote("one"))).join());
    });`;
  await expectOutput(run(source, files), "before,before,before,before,before\n");
});

test("a task that is declared inside main is refused by name", async () => {
  await expectRefusal(run(`main(() => get(task("inner", () => 1).remote()));`), /"inner".*top level/);
});

test.each(["task", "variable"])("a duplicate %s name throws", async (kind) => {
  const files = { "other.ts": module(`${kind}("twin", () => 1);`) };
  await expectRefusal(
    run(`import "./other.js"; ${kind}("twin", () => 2);`, files),
    /"twin" is declared twice.*other\.ts/,
  );
});

test("the code option names what is shipped", async () => {
  const files = { "shipped.ts": module(`task("which", () => "from the code option");`) };
  const source = `const which = task("which", () => "from the app");
    await connect({ code: "shipped.ts" });
    console.log(await get(which.remote()));
    await disconnect();`;
  await expectOutput(run(source, files), "from the code option\n");
  await expectRefusal(run(`main(() => {}, { code: "absent.ts" });`), /absent\.ts/);
});
