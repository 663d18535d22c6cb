import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { cancel, connect, CrashError, disconnect, get, RejectedError } from "heddle";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { scratchFile } from "../support/files.js";
import { failureOf } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import * as tasks from "./fixtures/tasks.js";
import { FIXTURES, PYTHON } from "./support.js";

let cluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ nodes: [] });
  // Too long for a socket's path.
  const deep = join(cluster.dir, "deep".repeat(30));
  mkdirSync(deep);
  const types = {
    python: PYTHON,
    faulty: `python3 "${FIXTURES}/faulty.py" 1`,
    future: `python3 "${FIXTURES}/faulty.py" 2`,
    broken: `python3 -c "import no_such_module"`,
    idle: `python3 -c "import heddle_executor"`,
    missing: "no-such-program",
    mute: "echo warming up; sleep 600",
  };
  const flags = Object.entries(types).flatMap((pair) => ["--executor", pair.join("=")]);
  await cluster.addNode({
    cpus: 2,
    flags: [...flags, "--dir", deep],
    env: { HEDDLE_START_TIMEOUT: "4s", TMPDIR: deep },
  });
  await connect(cluster.options);
});

afterAll(async () => {
  await disconnect();
  await cluster.stop();
});

test("the socket is private, short enough, and gone once it is connected", async () => {
  const { mode, path } = await get(tasks.faulty.remote("well"));
  expect(mode).toBe(0o700);
  expect(path.length).toBeLessThan(104);
  expect(existsSync(dirname(path))).toBe(false);
});

test("a breach of the protocol ends that executor only", async () => {
  const log = scratchFile();
  const bystander = tasks.polite.remote(log.path);
  const [pid] = await log.written();
  for (const [how, problem] of [
    ["garbage", /broke the protocol with a frame of .*, where the limit is 256 MiB/],
    ["stray answer", /an answer to call \d+, which it does not have/],
    ["bad message", /a message whose "fraction" is 7/],
    ["hang up", /closed its socket/],
  ]) {
    const error = await failureOf(tasks.faulty.remote(how));
    expect(error).toBeInstanceOf(CrashError);
    expect(error.message).toMatch(problem);
    expect(error.message).toContain(`about to do ${how}`);
  }
  expect(await get(tasks.faulty.remote("well"))).toHaveProperty("path");
  expect(isGone(pid)).toBe(false);
  expect(log.lines()).toEqual([pid]);
  await cancel(bystander);
});

test("another version is refused by its number", async () => {
  const error = await failureOf(tasks.future.remote("well"));
  expect(error).toBeInstanceOf(RejectedError);
  expect(error.message).toMatch(/"future" on node "node-1" speaks version 2 .* speaks version 1/);
});

test.each([
  ["broken", 1, /^After 2 attempts: .*exited with code 1, after writing:\n[^]*No module named 'no_such_module'/],
  ["idle", 0, /exited with code 0\.\n.*end it with serve\(\)/],
  ["missing", 0, /exited with code 127, after writing:\n.*no-such-program/],
  ["mute", 0, /did not say hello in 4 ?s \(HEDDLE_START_TIMEOUT\), after writing:\nwarming up/],
])("a start that fails gives the tail of the output: %s", async (type, retries, problem) => {
  const error = await failureOf(tasks[type].options({ retries }).remote());
  expect(error).toBeInstanceOf(CrashError);
  expect(error.message).toContain(`could not start the executor "${type}"`);
  expect(error.message).toMatch(problem);
});
