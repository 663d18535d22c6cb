import { readdirSync, readFileSync } from "node:fs";
import { ROOT } from "../support/processes.js";

const manual = readdirSync(`${ROOT}docs`, { recursive: true }).map((name) => `docs/${name}`);
const paths = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", ...manual];
const FENCE = /^```(\w*)\n(.*?)^```$/gms;

export const PAGES = paths
  .filter((path) => path.endsWith(".md"))
  .map((path) => {
    const text = readFileSync(ROOT + path, "utf8");
    return { path, text, prose: text.replace(FENCE, "") };
  });

export const BLOCKS = PAGES.flatMap(({ path, text }) =>
  Array.from(text.matchAll(FENCE), ({ 1: language, 2: code, index }) => {
    const place = `${path}:${text.slice(0, index).split("\n").length}`;
    return { path, place, language, code };
  }),
);

export const blocksIn = (language) => BLOCKS.filter((block) => block.language === language);
export const pageAt = (path) => PAGES.find((page) => page.path === path);
