import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { modesOf } from "./modes.js";

test.each(Object.entries(modesOf("parameter-server.ts")))("the parameter server finds the line: %s", async (_, run) => {
  const { code, stdout, stderr } = await run("--workers", "3", "--steps", "60");
  expect(code, stderr).toBe(0);
  const [slope, intercept] = /slope (\S+) and intercept (\S+)\./.exec(stdout).slice(1).map(Number);
  expect(slope).toBeCloseTo(3, 1);
  expect(intercept).toBeCloseTo(-2, 1);
});

test.each(Object.entries(modesOf("embed-documents.ts")))(
  "the pool finds a paragraph by its text: %s",
  async (_, run) => {
    const paragraph = readFileSync("docs/guides/actors.md", "utf8").split("\n\n")[1].replaceAll("\n", " ");
    const { code, stdout, stderr } = await run(paragraph, "--top", "1");
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/^Embedded [\d,]{3,} paragraphs/);
    expect(stdout).toContain(`1.00  guides/actors.md: ${paragraph.slice(0, 100)}`);
  },
);
