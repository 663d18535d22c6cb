import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { file, files, get, put, split } from "heddle";
import { expect, test } from "vitest";
import { folderWith } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { range } from "../support/range.js";
import { outlast } from "../support/waiting.js";
import { describeFile, echoAll, scribble } from "./fixtures/files.js";

const textsOf = async (refs) => (await get(refs)).map(({ path }) => readFileSync(path, "utf8"));
const partsOf = async (content, options) =>
  textsOf(await split(file(join(folderWith({ "in.csv": content }), "in.csv")), options));
const LARGE = "line\n".repeat(60_000);

inEachMode((_, mode) => {
  test("files() gives what matches, by path, and a task's copy is its own", async () => {
    const root = folderWith({
      "b/2 é.csv": LARGE,
      "a.csv": "small",
      ".hidden.csv": "",
      "c.txt": "",
      "d.csv/inner": "",
    });
    // Only a file that has been at rest for a moment is read in place.
    await outlast(50);
    const found = await files(`${root}/**/*.csv`);
    expect(found.map(({ path }) => path)).toEqual([`${root}/a.csv`, `${root}/b/2 é.csv`]);
    await get(scribble.remote(found[1]));
    expect([await textsOf(found), readFileSync(found[1].path, "utf8")]).toEqual([["small", LARGE], LARGE]);
    expect(await files(`${root}/*.json`)).toEqual([]);
    await expect(files(`${root}/typo/*.csv`)).rejects.toThrow(/files\(\) finds no .*typo/);
    await expect(files(root)).rejects.toThrow(/is a folder: give files\(\) a pattern/);

    appendFileSync(found[1].path, "more");
    const late = describeFile.remote(found[1]);
    if (mode === "embedded") expect((await failureOf(late)).message).toContain("was changed or removed after files()");
    else expect((await get(late)).size).toBe(LARGE.length);
  });

  test("split() cuts at line ends, and with csv repeats the header and keeps quoted lines whole", async () => {
    expect(await partsOf("aa\nbb\r\nc\nlast", { size: 4 })).toEqual(["aa\nbb\r\n", "c\nlast"]);
    expect(await partsOf('\ufeffh,"x\ny"\r\n1,"a\n""b""\n"\r\n2,c\r\n', { size: 1, csv: true })).toEqual([
      '\ufeffh,"x\ny"\r\n1,"a\n""b""\n"\r\n',
      '\ufeffh,"x\ny"\r\n2,c\r\n',
    ]);
    expect([await partsOf(""), await partsOf("only,a,header\n", { csv: true })]).toEqual([[], []]);
    const rows = range(200_000)
      .map((row) => `${row},"a\nb"\n`)
      .join("");
    const parts = await partsOf(`h\n${rows}`, { size: "1Mi", csv: true });
    expect([
      parts.length,
      parts.every((part) => /^h\n\d+,/.test(part)),
      parts.map((part) => part.slice(2)).join("") === rows,
    ]).toEqual([3, true, true]);
  });

  test("split() refuses what is not lines of text", async () => {
    for (const bytes of [gzipSync(LARGE), Buffer.from("\ufeffa\nb\n", "utf16le")])
      await expect(partsOf(bytes)).rejects.toThrow("is compressed, binary or UTF-16");
    await expect(partsOf('h\n5" nail\n', { csv: true })).rejects.toThrow("a quote that is never closed");
  });

  test("map() gives a task its items in chunks, and refs among them as their values", async () => {
    const chunks = [];
    for await (const chunk of echoAll.map([1, 2, put(3), 4, 5], { chunk: 2 })) chunks.push(chunk);
    expect(chunks).toEqual([[1, 2], [3, 4], [5]]);
  });
});
