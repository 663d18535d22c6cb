import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { defaultScales, intermediateBytes, lowerBound } from "../../examples/lib/measures.js";
import { readTrace } from "../../examples/lib/trace.js";
import { folderWith } from "../support/files.js";
import { modesOf } from "./modes.js";

const modes = modesOf("replay.ts");

/** A trace's text, from tasks and file sizes by id. */
function wfFormat(tasks, files = {}) {
  const list = Object.entries(tasks).map(([id, task]) => ({ id, seconds: 1, ...task }));
  const specification = {
    tasks: list.map(({ id, parents, reads, writes }) => ({ id, parents, inputFiles: reads, outputFiles: writes })),
    files: Object.entries(files).map(([id, sizeInBytes]) => ({ id, sizeInBytes })),
  };
  const execution = { tasks: list.map(({ id, seconds }) => ({ id, runtimeInSeconds: seconds })) };
  return JSON.stringify({ workflow: { specification, execution } }, null, 2);
}

const saved = (content) => join(folderWith({ "trace.json": content }), "trace.json");

const DIAMOND = wfFormat(
  {
    join: { reads: ["left.out", "right.out", "log"] },
    left: { seconds: 4, reads: ["left.in"], writes: ["left.out"] },
    right: { seconds: 3, reads: ["right.in"], writes: ["right.out"] },
    split: { reads: ["source"], writes: ["left.in", "right.in", "log"] },
  },
  { source: 8e6, "left.in": 4e6, "right.in": 2e6, "left.out": 1e6, "right.out": 6e5, log: 0 },
);

describe.each(Object.entries(modes))("%s", (mode, run) => {
  test("it prints the scales, the makespan, its bound and the bytes moved", async () => {
    const { code, stdout, stderr } = await run(saved(DIAMOND), "--time-scale", "0.05", "--size-scale=0.5");
    expect(code, stderr).toBe(0);
    expect(stdout.split("\n")).toEqual([
      "Workflow     4 tasks, 6 files",
      `Cluster      ${mode === "embedded" ? "1 node" : "2 nodes"}, 2 CPUs`,
      "Scales       --time-scale 0.05 --size-scale 0.5",
      expect.stringMatching(/^Makespan +\d+\.\d\d s$/),
      "Lower bound  0.30 s",
      expect.stringMatching(/^Moved +[\d.]+ MB, [\d.]+ \w+ of intermediate files$/),
      "",
    ]);
  });

  test("the cluster's count of bytes is the intermediate files and one fetch of the source", async () => {
    const { movedBytes, intermediateBytes } = JSON.parse(
      (await run(saved(DIAMOND), "--time-scale=0.1", "--json")).stdout,
    );
    // Each object is a few bytes larger than its payload.
    expect(Math.floor((movedBytes - intermediateBytes) / 1e3)).toBe(8000);
    if (mode === "embedded") expect(intermediateBytes).toBe(0);
  });
});

test("a task waits for a parent with which it shares no file", async () => {
  const trace = saved(wfFormat({ second: { parents: ["first"] }, first: {} }));
  const { makespan, lowerBound } = JSON.parse((await modes.embedded(trace, "--time-scale=0.25", "--json")).stdout);
  expect(lowerBound).toBe(0.5);
  // Timers may fire a millisecond early.
  expect(makespan).toBeGreaterThan(0.49);
});

describe("measures", () => {
  test("the bound is the critical path or the work for each CPU, whichever is larger", () => {
    const trace = readTrace(saved(DIAMOND));
    expect([lowerBound(trace, 1), lowerBound(trace, 3)]).toEqual([9, 6]);
  });

  test("an intermediate file counts once for each other node that reads it, unless it is small", () => {
    const reader = { reads: ["source", "large", "small"] };
    const tasks = { a: { writes: ["large", "small"] }, a2: reader, b: reader, b2: reader, c: reader };
    const trace = readTrace(saved(wfFormat(tasks, { source: 9e6, large: 1e6, small: 1e3 })));
    const nodeOf = new Map(trace.tasks.map((task) => [task, task.id[0]]));
    expect(intermediateBytes(trace, nodeOf, 0.5)).toBe(1e6);
  });

  test("default scales shrink a large trace and leave a small one", () => {
    const large = readTrace(saved(wfFormat({ a: { seconds: 3000, reads: ["genome"] } }, { genome: 5e9 })));
    expect(defaultScales(large, 2)).toEqual({ time: 0.003, size: 0.02 });
    expect(defaultScales(readTrace(saved(DIAMOND)), 2)).toEqual({ time: 1, size: 1 });
    expect(defaultScales(readTrace(saved(wfFormat({}))), 2)).toEqual({ time: 1, size: 1 });
  });
});

describe("input", () => {
  test.each(["utf8", "utf16le"])("a trace in %s with a BOM and CRLF reads like a clean one", (encoding) => {
    const bytes = Buffer.from(`\uFEFF${DIAMOND.replaceAll("\n", "\r\n")}`, encoding);
    expect(readTrace(saved(bytes))).toEqual(readTrace(saved(DIAMOND)));
  });

  test.each([
    ["it is not JSON", DIAMOND.slice(0, 100)],
    ["it has no list workflow.specification.tasks", "null"],
    ['task "a" has the unknown "b" among its parents', wfFormat({ a: { parents: ["b"] } })],
    ['task "a" has the unknown "f" among its inputFiles', wfFormat({ a: { reads: ["f"] } })],
    ['task "a" waits for a cycle', wfFormat({ a: { parents: ["b"] }, b: { parents: ["a"] } })],
    ['tasks "a" and "b" both write "f"', wfFormat({ a: { writes: ["f"] }, b: { writes: ["f"] } }, { f: 1 })],
    ['file "f" needs a number, 0 or more, as its sizeInBytes', wfFormat({}, { f: -1 })],
    ["needs a number, 0 or more, as its runtimeInSeconds", wfFormat({ a: { seconds: "soon" } })],
  ])("a malformed trace is told: %s", (reason, text) => {
    expect(() => readTrace(saved(text))).toThrow(reason);
  });

  test.each([
    ["Name a trace", () => []],
    ["Cannot read the trace missing.json", () => ["missing.json"]],
    ["is not a WfFormat 1.5 trace", () => [saved("a\nb\n")]],
    ["Unknown flag --speed", () => [saved(DIAMOND), "--speed", "2"]],
    ["--time-scale needs a number", () => [saved(DIAMOND), "--time-scale"]],
    ['--size-scale must be a number, 0 or more, not "-1"', () => [saved(DIAMOND), "--size-scale", "-1"]],
    ["lower --size-scale", () => [saved(DIAMOND), "--size-scale", "1000"]],
  ])("one sentence and exit 1: %s", async (words, args) => {
    const { code, stdout, stderr } = await modes.embedded(...args());
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr.split("\n")).toEqual([expect.stringContaining(words), ""]);
  });
});
