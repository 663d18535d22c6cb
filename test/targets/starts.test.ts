// When a start begins to age in a rate's window: not before its code runs, and without waiting for its end.
import { connect, directory, disconnect, get, program, target, wait } from "heddle";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { PYTHON } from "../executors/support.js";
import { folderWith, scratchFile } from "../support/files.js";
import { range } from "../support/range.js";
import { clock, late, meet, span } from "./tasks.js";

const paced = { target: "api", cpu: 1 };

beforeAll(async () => {
  vi.stubEnv("HEDDLE_EXECUTOR_LATE", `sleep 1; ${PYTHON}`);
  await connect({ embedded: true, cpus: 2 });
  await target("api", { rate: { max: 1, per: "10ms" } });
});

afterAll(() => (vi.unstubAllEnvs(), disconnect()));

test("a function that computes without a pause does not hold back the next", async () => {
  const file = scratchFile();
  const pids = await get(range(2).map(() => meet.options(paced).remote(file.path)));
  expect(new Set(pids).size).toBe(2);
});

test("a Python task has not started while its process is starting", async () => {
  const calledAt = clock();
  const [, { from }] = await get([late.options(paced).remote(1), span.options(paced).remote(0)]);
  expect(from - calledAt).toBeGreaterThan(1000);
});

test("a program has not started while its inputs are being placed", async () => {
  const many = directory(folderWith(Object.fromEntries(range(2000).map((name) => [name, ""]))));
  await wait([many]);
  const placing = program({ argv: ["find", "many", "-printf", "%C@\n"], inputs: { many } }, paced);
  const next = program({ argv: ["date", "+%s.%N"] }, paced);
  const placedAt = String(await get(placing.stdout))
    .split("\n")
    .map(Number);
  expect(Number(String(await get(next.stdout)))).toBeGreaterThan(Math.max(...placedAt));
});

test("by the tasks' own clocks, no window has more starts than the rate allows", async () => {
  await target("slow", { rate: { max: 3, per: "300ms" } });
  const spans = await get(range(12).map(() => span.options({ target: "slow" }).remote(0)));
  const starts = spans.map(({ from }) => from).sort((a, b) => a - b);
  // The scheduler's clock counts whole milliseconds.
  expect(Math.min(...starts.slice(3).map((start, index) => start - starts[index]))).toBeGreaterThan(298);
});
