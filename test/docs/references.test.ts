import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as sdk from "heddle";
import { expect, test } from "vitest";
import { generatedPages } from "../../scripts/reference/index.js";
import { optionSchemas } from "../../src/protocol/options.js";
import * as primitives from "../../src/protocol/wire/primitives.js";
import { ROOT } from "../support/processes.js";
import { pageAt, PAGES } from "./pages.js";

const found = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1] ?? match[0]);
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

test.each(PAGES)("the links of $path lead somewhere", ({ path, prose }) => {
  const broken = found(prose, /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(path), file) : path;
    if (!anchor) return !existsSync(ROOT + target);
    return !found(pageAt(target)?.prose ?? "", /^#+ (.*)/gm).some((heading) => anchorOf(heading) === anchor);
  });
  expect(broken).toEqual([]);
});

test.each(["README.md", "docs/README.md"])("%s leads to every page", (index) => {
  const linked = found(pageAt(index).prose, /\]\(([^)#]+)/g).map((link) => join(dirname(index), link));
  expect(PAGES.map(({ path }) => path).filter((path) => ![index, "README.md", ...linked].includes(path))).toEqual([]);
});

test("each guide has an example before its first section", () => {
  const guides = PAGES.filter(({ path }) => path.startsWith("docs/guides/"));
  expect(guides).not.toHaveLength(0);
  expect(guides.filter(({ text }) => !/^```(ts|sh)$/m.test(text.split("\n## ")[0])).map(({ path }) => path)).toEqual(
    [],
  );
});

test("the SDK's page names every export", () => {
  const { text } = pageAt("docs/reference/sdk.md");
  expect(Object.keys(sdk).filter((name) => !new RegExp(`\`(await )?${name}\\b`).test(text))).toEqual([]);
});

test("the page of messages names every option that a producer may set", () => {
  const [, listed] = /`options` takes these \[task options\]\S+ ([^.]+)\./.exec(
    pageAt("docs/reference/messages.md").text,
  );
  expect(found(listed, /`(\w+)`/g).sort()).toEqual(Object.keys(optionSchemas("json", primitives)).sort());
});

test("the generated pages are those of today's code", async () => {
  for (const { path, text } of await generatedPages())
    expect(pageAt(path).text, `${path} is behind the code: run "npm run docs"`).toBe(text);
});

test("the settings' page names every variable that the source uses, and no other", () => {
  const files = readdirSync(`${ROOT}src`, { recursive: true }).filter(
    (name) => name.endsWith(".ts") && name !== "config/variables.ts",
  );
  const source = files.map((name) => readFileSync(`${ROOT}src/${name}`, "utf8")).join("\n");
  const names = (text) => [...new Set(found(text, /\bHEDDLE_[A-Z\d_]*[A-Z]\b/g))].sort();
  const constants = ["HEDDLE_MAIN"];
  expect(names(pageAt("docs/reference/settings.md").text)).toEqual(
    names(source).filter((name) => !constants.includes(name)),
  );
});
