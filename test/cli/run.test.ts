import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { HEDDLE, isAlive, ROOT } from "../support/processes.js";
import { expectOutput, IMPORTS, project, run } from "../support/project.js";
import { until } from "../support/waiting.js";

const TSX = join(ROOT, "node_modules/tsx/dist/cli.mjs");
const REQUIRES = `const { get, main, task } = require("heddle");`;
const program = (head, type = "") => `${head}
  const double = task("double", (n${type}) => n * 2);
  main(async () => console.log(await get(double.remote(21))));`;

describe("heddle run", () => {
  test.each([
    ["a.ts", program(IMPORTS, ": number")],
    ["a.js", program(IMPORTS)],
    ["a.mjs", program(IMPORTS)],
    ["a.cjs", program(REQUIRES)],
    ["required.js", program(REQUIRES)],
    ["guarded.cjs", program(REQUIRES).replace("main(", "if (require.main === module) main(")],
    ["a.cts", program(IMPORTS, ": number")],
    ["odd #1 100%.ts", program(IMPORTS, ": number")],
  ])("runs %s in a folder without a package.json", async (name, source) => {
    await expectOutput(project({ [name]: source }).heddle(["run", name]), "42\n");
  });

  test("takes top-level await, imports, arguments and --cpus, in a CommonJS project too", async () => {
    const folder = project({
      "package.json": `{ "type": "commonjs" }`,
      "lib/tasks.ts": `${IMPORTS} export const join = task("join", (words: string[]) => words.join("|"));`,
      "main.ts": `${IMPORTS} import { join } from "./lib/tasks.js";
        await connect();
        console.log(await get(join.remote(process.argv.slice(2))), (await status()).nodes[0].resources.cpu.total);
        await disconnect();`,
    });
    await expectOutput(folder.heddle(["run", "--cpus", "3", "main.ts", "a b", "--cpus", "-h"]), "a b|--cpus|-h 3\n");
  });
});

test.each([
  ["node", "module", "a.js", program(IMPORTS)],
  ["node", "commonjs", "a.js", program(REQUIRES)],
  ["tsx", "module", "a.ts", program(IMPORTS, ": number")],
  ["tsx", "commonjs", "a.ts", program(IMPORTS, ": number")],
])("a program runs under %s in a %s project", async (runner, type, name, source) => {
  const folder = project({ "package.json": JSON.stringify({ type }), [name]: source }).link();
  await expectOutput(folder.node(runner === "tsx" ? [TSX, name] : [name]), "42\n");
});

test("under heddle run, ES modules and CommonJS share one heddle", async () => {
  const folder = project({
    "package.json": `{ "type": "commonjs" }`,
    "one.cts": `${IMPORTS} export const one = task("one", () => 1);`,
    "two.ts": `${IMPORTS} export const two = task("two", () => 2);`,
    "three.cjs": `${REQUIRES} exports.three = task("three", () => 3);`,
    "main.mts": `${IMPORTS} import { one } from "./one.cjs"; import { two } from "./two.js";
      import { three } from "./three.cjs"; import "./two.js";
      main(async () => console.log(await get([one.remote(), two.remote(), three.remote()])));`,
  });
  await expectOutput(folder.heddle(["run", "main.mts"]), "[ 1, 2, 3 ]\n");
});

describe("main", () => {
  const FAIL = `const fail = task("fail", () => {\n throw new Error("in the task"); });`;

  test("waits for tasks that nobody awaits, and prefixes what they print", async () => {
    const { code, stdout, stderr } = await run(`
      const talk = task("talk", async () => {
        console.log("one\\r\\n\\ntwo %s");
        console.error("é");
        process.stdout.write("756e", "hex");
        await new Promise((resolve) => setTimeout(resolve, 50));
        process.stdout.write("ended");
      });
      main(() => void talk.remote());`).ended;
    expect(stdout).toBe(["one\r", "", "two %s", "unended"].map((line) => `[talk@embedded] ${line}\n`).join(""));
    expect({ code, stderr }).toEqual({ code: 0, stderr: "[talk@embedded] é\n" });
  });

  test("finishes when nobody reads its tasks' output any more", async () => {
    const folder = project({
      "main.ts": `${IMPORTS} const talk = task("talk", () => console.log("x".repeat(200_000)));
        main(async () => { await get(talk.remote()); await get(talk.remote()); console.error("finished"); });`,
    });
    const pipeline = ["-c", `"$@" | head -c 1`, "sh", process.execPath, HEDDLE, "run", "main.ts"];
    expect((await folder.start("sh", pipeline).ended).stderr).toBe("finished\n");
  });

  test("exits with 1 if its function throws", async () => {
    const { code, stderr } = await run(`main(() => { throw new Error("in main"); });`).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(/Error: in main\n.*main\.ts:2/);
  });

  test("exits with 1 on a task's error, showing the user's line and none of heddle's", async () => {
    const { code, stderr } = await run(`${FAIL} main(() => get(fail.remote()));`).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(/"fail" failed.*in the task[^]*my project\/main\.ts:3:/);
    expect(stderr).not.toContain(ROOT);
  });

  test("exits with 1 if a failure went unobserved, and with 0 if it was caught", async () => {
    const unobserved = await run(`${FAIL} main(() => void fail.remote());`).ended;
    expect(unobserved).toMatchObject({ code: 1, stderr: expect.stringMatching(/unobserved[^]*in the task/) });
    await expectOutput(run(`${FAIL} main(() => get(fail.remote()).catch(() => {}));`), "");
  });
});

describe("an embedded run", () => {
  const SPIN = `import { spawn } from "node:child_process";
    const spin = task("spin", () => {
      console.log("pids", process.pid, spawn("sleep", ["600"]).pid, ".");
      for (;;);
    });
    main(() => get(spin.remote()));`;
  const leftovers = ({ temp }) => readdirSync(temp).filter((name) => name.startsWith("heddle"));

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
    ["SIGKILL", null],
  ])("that gets %s exits with %s and leaves no process", async (signal, code) => {
    const folder = project({ "main.ts": IMPORTS + SPIN });
    const child = folder.heddle(["run", "main.ts"]);
    const [, ...pids] = await child.printed(/pids (\d+) (\d+) \./);
    expect(await child.kill(signal)).toMatchObject({ code, stderr: "" });
    await until(() => !pids.map(Number).some(isAlive));
    expect(leftovers(folder)).toHaveLength(signal === "SIGKILL" ? 1 : 0);
  });

  test("leaves no process or folder, and loads no compiler, tracer, broker or S3 client", async () => {
    const folder = project({
      "main.mjs": `${IMPORTS} import { createRequire } from "node:module";
        const loaded = () => Object.keys(createRequire(import.meta.url).cache);
        const make = task("make", () => ({ pid: process.pid, dir: context().dir, large: Buffer.alloc(1e6) }));
        main(async () => console.log(JSON.stringify([(await get(make.remote())).pid, loaded()])));`,
    }).link();
    const { code, stdout } = await folder.node(["main.mjs"]).ended;
    const [pid, loaded] = JSON.parse(stdout);
    expect(code).toBe(0);
    expect(loaded.join()).toContain("denque");
    expect(
      loaded.filter((path) => /bullmq|esbuild|nft|ioredis|amqplib|aws-sdk|smithy|testcontainers/.test(path)),
    ).toEqual([]);
    expect(leftovers(folder)).toEqual([]);
    await until(() => !isAlive(pid));
  });

  test("embedded: true ignores the settings, and connect sets no signal handlers", async () => {
    const source = `await connect({ embedded: true });
      console.log((await status()).nodes[0].name, process.listenerCount("SIGINT"));
      await disconnect();`;
    await expectOutput(run(source, {}, { HEDDLE_REDIS_URL: "not a URL" }), "embedded 0\n");
  });
});
