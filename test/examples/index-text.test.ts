import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/files.js";
import { heddle, ROOT } from "../support/processes.js";
import { modesOf } from "./modes.js";

const modes = modesOf("index-text.ts");

/** The rows of the output, as [word, count, file]. */
function rowsOf(stdout) {
  const rows = [...stdout.matchAll(/^ *([\d,]+) {2}(\S+) +first in (.+)$/gm)];
  return rows.map(([, count, word, file]) => [word, Number(count.replaceAll(",", "")), file]);
}

test("the counts equal those of a single process, through several levels of merging", async () => {
  const prose = (length, step) => Array.from({ length }, (_, i) => `wört${(i * step) % 2999}`).join(" ");
  const files = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`a/${i + 10}.txt`, prose(6000, i + 1)]));
  // Longer than one read, so words and characters straddle the reads.
  files["b.txt"] = prose(300_000, 7);
  const expected = new Map();
  for (const [file, text] of Object.entries(files)) {
    for (const word of text.split(" ")) {
      if (!expected.has(word)) expected.set(word, [word, 0, file]);
      expected.get(word)[1]++;
    }
  }

  const { code, stdout, stderr } = await modes.services(folderWith(files), "--top", "5000");

  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/^480,000 words, 2,999 distinct, in 31 text files /);
  expect(new Map(rowsOf(stdout).map((row) => [row[0], row]))).toEqual(expected);
  expect(stderr).toMatch(/^(Indexing 31 files \d+%\n){0,3}Indexing 31 files 100%\n$/);
});

test("awkward words and files are counted like any other, and binary files are left out", async () => {
  const folder = folderWith({
    "bom.txt": "\uFEFFLoom __proto__",
    "crlf.txt": "loom\r\n__proto__, constructor!\r\n",
    "empty.txt": "",
    "image.png": Buffer.from("loom \0\x01 loom"),
    "utf16.txt": Buffer.from("\uFEFFloom café", "utf16le"),
  });
  const { stdout } = await modes.embedded(folder);
  expect(stdout).toMatch(/^7 words, 4 distinct, in 4 text files /);
  expect(rowsOf(stdout)).toEqual([
    ["loom", 3, "bom.txt"],
    ["__proto__", 2, "bom.txt"],
    ["café", 1, "utf16.txt"],
    ["constructor", 1, "crlf.txt"],
  ]);
});

test("an empty folder has no words", async () => {
  const { code, stdout } = await modes.embedded(folderWith({}));
  expect(code).toBe(0);
  expect(stdout).toMatch(/^0 words, 0 distinct, in 0 text files .*\n$/);
});

test("without a folder it indexes the dependencies", async () => {
  // A copy, with dependencies whose words are known.
  const cwd = folderWith({ "package.json": `{ "type": "module" }`, "node_modules/a/readme.md": "loom, loom" });
  cpSync(`${ROOT}examples`, join(cwd, "examples"), { recursive: true });
  const { code, stdout, stderr } = await heddle(["run", "examples/index-text.ts"], { cwd }).ended;
  expect(code, stderr).toBe(0);
  expect(rowsOf(stdout)).toEqual([["loom", 2, "a/readme.md"]]);
});

test("a missing folder gets one sentence", async () => {
  const { code, stderr } = await modes.embedded("no-such-folder");
  expect(code).toBe(1);
  expect(stderr).toMatch(/^.*There is no folder no-such-folder: check the path\.\n$/);
});
