// Every code block of the docs is compiled, run, or read by the parser that would get it. `text` is for output and diagrams.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { parse as parseYaml } from "yaml";
import { heddle } from "../../src/cli/commands.js";
import { parseScalingFile } from "../../src/autoscaler/file.js";
import { ROUTES } from "../../src/http/routes/index.js";
import { parseMessage } from "../../src/protocol/producers/producer.js";
import { parseTargetFile } from "../../src/config/target-file.js";
import { parseTenantFile } from "../../src/config/tenant-file/index.js";
import { ROOT } from "../support/processes.js";
import { project } from "../support/project.js";
import { BLOCKS, blocksIn } from "./pages.js";

test("each block is in a language that is checked here", () => {
  const known = ["ts", "python", "sh", "json", "jsonl", "yaml", "text"];
  expect(BLOCKS.filter(({ language }) => !known.includes(language)).map(({ place }) => place)).toEqual([]);
});

describe("TypeScript", () => {
  const blocks = blocksIn("ts");

  test("compiles", { timeout: 180_000 }, async () => {
    const files = blocks.map(({ place, code }) => [`${place.replace(/\W/g, "-")}.mts`, `${code}export {};`]);
    const paths = {
      heddle: [`${ROOT}dist/index.d.ts`],
      "heddle/testing": [`${ROOT}dist/testing.d.ts`],
      "heddle/scheduler": [`${ROOT}dist/cluster/scheduler.d.ts`],
      zod: [`${ROOT}node_modules/zod`],
    };
    const compilerOptions = {
      ...{ target: "es2023", lib: ["esnext"], module: "preserve", strict: true, noEmit: true, skipLibCheck: true },
      ...{ types: ["node"], typeRoots: [`${ROOT}node_modules/@types`] },
      paths: { ...paths, "@opentelemetry/*": [`${ROOT}node_modules/@opentelemetry/*`] },
    };
    const folder = project({
      ...Object.fromEntries(files),
      "given.ts": readFileSync(new URL("given.d.ts", import.meta.url), "utf8"),
      "tsconfig.json": JSON.stringify({ compilerOptions }),
    });
    expect(await folder.node([`${ROOT}node_modules/typescript/bin/tsc`]).ended).toMatchObject({ code: 0, stdout: "" });
  });

  const programs = blocks.filter(({ code }) => /^import .*\bmain\b/m.test(code));
  test.each(programs)("$place runs, and prints what it says", async ({ path, code }) => {
    const python = blocksIn("python").find((block) => block.path === path);
    const folder = project({ "app.ts": code, "words.txt": "b\na\n", "tasks.py": python?.code ?? "" });
    mkdirSync(join(folder.cwd, "node_modules"));
    symlinkSync(`${ROOT}node_modules/@opentelemetry`, join(folder.cwd, "node_modules/@opentelemetry"));
    const env = python && { HEDDLE_EXECUTOR_PYTHON: "python3 tasks.py" };
    const { code: exit, stdout, stderr } = await folder.heddle(["run", "app.ts"], env).ended;
    expect(exit, stderr).toBe(0);
    const said = Array.from(code.matchAll(/console\.log\(.*; \/\/ (.*)/g), ([, text]) => text);
    expect(stdout.split("\n")).toEqual(expect.arrayContaining(said));
  });

  test("each Python block is run by one of those", () => {
    expect(programs.map(({ path }) => path)).toEqual(
      expect.arrayContaining(blocksIn("python").map(({ path }) => path)),
    );
  });
});

describe("shell", () => {
  /** Runs a block where no program can be found, and gives the commands that it tried. */
  function commandsOf(code) {
    const { cwd } = project();
    mkdirSync(join(cwd, "infra"));
    const log = join(cwd, "commands");
    writeFileSync(log, "");
    const record = `command_not_found_handle() { printf '%s\\0' "$@" $'\\n' >> "$LOG"; }; PATH=/nowhere`;
    const { status, stderr } = spawnSync("bash", ["--norc", "-ec", `${record}\n${code}`], {
      cwd,
      env: { LOG: log },
      encoding: "utf8",
    });
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    const lines = readFileSync(log, "utf8").split("\0\n\0").slice(0, -1);
    return lines.map((line) => line.split("\0")).map((argv) => (argv[0] === "npx" ? argv.slice(1) : argv));
  }

  const action = vi.fn();
  (function disarm(command) {
    command.exitOverride();
    if (command.commands.length === 0) command.action(action);
    command.commands.forEach(disarm);
  })(heddle);
  const { scripts } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));

  const CHECKS = {
    heddle(args) {
      action.mockClear();
      heddle.parse(args, { from: "user" });
      expect(action).toHaveBeenCalledOnce();
      if (args.includes("--") && args[args.indexOf("--") + 1] === "heddle")
        CHECKS.heddle(args.slice(args.indexOf("--") + 2));
    },
    npm([first, second]) {
      if (!["install", "pack"].includes(first)) expect(scripts).toHaveProperty([first === "run" ? second : first]);
    },
    curl(args) {
      const { pathname } = new URL(`http://${args.find((arg) => arg.startsWith("localhost"))}`);
      expect(ROUTES.some(({ path }) => new RegExp(`^${path.replace(/:\w+/g, "[^/]+")}$`).test(pathname))).toBe(true);
    },
  };

  test.each(blocksIn("sh"))("$place has real commands, flags, scripts, routes and files", ({ code }) => {
    for (const [name, ...args] of commandsOf(code)) {
      CHECKS[name]?.(args);
      expect(args.filter((arg) => /^(examples|infra)\//.test(arg) && !existsSync(ROOT + arg))).toEqual([]);
    }
  });
});

// test/store tries the IAM policy on a server.
const MESSAGES = blocksIn("json").filter(({ code }) => !code.includes('"Statement"'));

test.each(MESSAGES)("$place is a producer's message", ({ code }) => {
  expect(parseMessage(JSON.parse(code)).steps).not.toHaveLength(0);
});

test.each(blocksIn("jsonl"))("$place has answers", ({ code }) => {
  const shapes = ["key,ok,value", "key,ok,url,expires,contentType,size", "key,ok,error"];
  for (const line of code.trim().split("\n")) expect(shapes).toContain(`${Object.keys(JSON.parse(line))}`);
});

const YAML_READERS = {
  partitions: (code) => expect(parseTenantFile(code).warnings).toEqual([]),
  targets: (code) => expect(parseTargetFile(Buffer.from(code))).not.toHaveLength(0),
  types: (code) => expect(parseScalingFile(Buffer.from(code)).warnings).toEqual([]),
  // A list of KEDA's triggers.
  0: (code) => expect(ROUTES.map(({ path }) => path)).toContain(new URL(parseYaml(code)[0].metadata.url).pathname),
};

test.each(blocksIn("yaml"))("$place is read without a warning", ({ code }) => {
  const key = Object.keys(YAML_READERS).find((each) => each in parseYaml(code));
  expect(key).toBeDefined();
  YAML_READERS[key](code);
});
