import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/files.js";
import { heddle } from "../support/processes.js";

test("TypeScript and Python find the closest files, and what Python prints reaches the driver", async () => {
  const folder = folderWith({ "a.txt": "One two three four", "b.txt": "nothing alike", "c.txt": "one two three five" });
  const page = join(folder, "diff.html");
  const env = { HEDDLE_EXECUTOR_PYTHON: "python3 examples/python/tasks.py" };
  const args = ["run", "--cpus", "2", "examples/python/similar-files.ts", folder, page];
  const { code, stdout, stderr } = await heddle(args, { env }).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("a.txt and c.txt are 75% alike.");
  expect(stdout).toMatch(/sideBySide.*Comparing a.txt with c.txt/);
  expect(readFileSync(page, "utf8")).toMatch(/<table[^]*a\.txt[^]*c\.txt/);
});
