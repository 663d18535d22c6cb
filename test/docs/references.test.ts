import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as sdk from "heddle";
import { expect, test } from "vitest";
import { heddle } from "../../src/cli/commands.js";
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

test("the README leads to every page", () => {
  const { text } = pageAt("README.md");
  expect(PAGES.map(({ path }) => path).filter((path) => !text.includes(`](${path})`))).toEqual(["README.md"]);
});

test("the SDK's page names every export", () => {
  const { text } = pageAt("docs/sdk.md");
  expect(Object.keys(sdk).filter((name) => !new RegExp(`\`(await )?${name}\\b`).test(text))).toEqual([]);
});

test("the commands' page names every command", () => {
  const { text } = pageAt("docs/commands.md");
  expect(heddle.commands.map((each) => each.name()).filter((name) => !text.includes(`\`heddle ${name}`))).toEqual([]);
});

test("the settings' page names every variable of the source, and no other", () => {
  const files = readdirSync(`${ROOT}src`, { recursive: true }).filter((name) => name.endsWith(".ts"));
  const source = files.map((name) => readFileSync(`${ROOT}src/${name}`, "utf8")).join("\n");
  const names = (text) => [...new Set(found(text, /\bHEDDLE_[A-Z\d_]*[A-Z]\b/g))].sort();
  const constants = ["HEDDLE_MAIN"];
  expect(names(pageAt("docs/settings.md").text)).toEqual(names(source).filter((name) => !constants.includes(name)));
});
