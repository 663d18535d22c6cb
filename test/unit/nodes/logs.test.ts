import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LONGEST_LOGS } from "../../../src/protocol/usage.js";
import { ExecutorLogs } from "../../../src/workers/node/executors/logs.js";
import { temporaryFolder } from "../../support/files.js";

function open(limits = {}) {
  const folder = join(temporaryFolder(), "logs");
  const logs = new ExecutorLogs(folder, { fileSize: 4e6, totalSize: 1e8, keep: 60_000, ...limits });
  const texts = (pid = null, bytes = LONGEST_LOGS) => logs.read(pid, bytes).map(({ text }) => text);
  return { logs, folder, texts, sizes: () => readdirSync(folder).map((name) => statSync(join(folder, name)).size) };
}

test("a log is rotated, and read across its files from the start of a line", () => {
  const { logs, texts, sizes } = open({ fileSize: 100 });
  const log = logs.open(1, "job");
  for (let line = 100; line < 200; line++) {
    logs.write(log, `line ${line}`);
    if (line % 7 === 0) texts();
  }
  expect(texts(1, 20)).toEqual(["line 198\nline 199\n"]);
  expect(texts(1, 18)).toEqual(["line 198\nline 199\n"]);
  expect(texts(1, 150)[0]).toMatch(/^line 184\n(line \d+\n){15}$/);
  expect(sizes()).toEqual([100, 100]);
});

test("above the total, the logs that were written longest ago go", () => {
  const { logs, sizes } = open({ totalSize: 250 });
  for (const pid of [1, 2, 3, 4]) {
    const log = logs.open(pid, "job");
    logs.write(log, "x".repeat(99));
    logs.close(log);
  }
  expect(logs.read(null, 100).map(({ pid }) => pid)).toEqual([3, 4]);
  expect(sizes()).toEqual([100, 100]);
});

test("only the log of an executor that has exited expires", () => {
  const { logs, texts, sizes } = open({ keep: 0 });
  const [exited, running] = [logs.open(1, "job"), logs.open(2, "job")];
  logs.write(exited, "gone");
  logs.write(running, "here");
  logs.close(exited);
  expect(texts()).toEqual(["here\n"]);
  expect(sizes()).toEqual([5]);
});

test("lines that cannot be written are lost, and later ones are kept", () => {
  const { logs, folder, texts } = open();
  const log = logs.open(1, "job");
  writeFileSync(folder, "");
  logs.write(log, "lost");
  expect(texts(1)).toEqual([""]);
  rmSync(folder);
  logs.write(log, "kept");
  expect(texts(1)).toEqual(["kept\n"]);
});

test("an answer is bounded, and long logs do not crowd out short ones", () => {
  const { logs, texts } = open();
  for (const [pid, lines] of [100_000, 1, 100_000].entries())
    logs.write(logs.open(pid, "job"), "123456789\n".repeat(lines));
  const lengths = texts().map(({ length }) => length);
  expect(lengths[1]).toBe(11);
  expect(lengths[0] + lengths[1] + lengths[2]).toBeLessThanOrEqual(LONGEST_LOGS);
  expect(Math.min(lengths[0], lengths[2])).toBeGreaterThan(LONGEST_LOGS / 2 - 100);
});
