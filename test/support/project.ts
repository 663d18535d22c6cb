import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { fill } from "./files.js";
import { heddle, ROOT, start } from "./processes.js";

export const IMPORTS = `import { connect, context, disconnect, get, main, put, status, task, variable, wait } from "heddle";`;

/** A user's folder with these files and a space in its path. Its programs get `temp` as their temporary folder. */
export function project(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "heddle-test-")));
  const [cwd, temp] = [join(root, "my project"), join(root, "temp")];
  const children = [];
  onTestFinished(async () => {
    await Promise.all(children.map((child) => child.kill()));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });
  for (const folder of [cwd, temp]) mkdirSync(folder);
  fill(cwd, files);
  const track = (child) => (children.push(child), child);
  const options = (env) => ({ cwd, env: { TMPDIR: temp, HEDDLE_CPUS: "1", ...env } });
  return {
    cwd,
    temp,
    heddle: (args, env = {}) => track(heddle(args, options(env))),
    node: (args, env = {}) => track(start(process.execPath, args, options(env))),
    start: (file, args) => track(start(file, args, options({}))),
    /** Installs this package, as `npm link` would. */
    link() {
      mkdirSync(join(cwd, "node_modules"), { recursive: true });
      symlinkSync(ROOT, join(cwd, "node_modules/heddle"));
      return this;
    },
  };
}

/** Runs `source`, after the SDK's imports, as `main.ts` beside `files`. */
export function run(source, files = {}, env = {}) {
  return project({ "main.ts": `${IMPORTS}\n${source}`, ...files }).heddle(["run", "main.ts"], env);
}

export async function expectOutput(child, stdout) {
  expect(await child.ended).toEqual({ code: 0, signal: null, stdout, stderr: "" });
}

/** One line that matches, no stack trace, and a non-zero exit. Gives the line. */
export async function expectRefusal(child, pattern) {
  const { code, stdout, stderr } = await child.ended;
  expect(stderr).toMatch(/^heddle: [^\n]+\n$/);
  expect(stderr).toMatch(pattern);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  return stderr;
}
