// What a module refers to, as far as its text shows without parsing it, and the files that those references match.
import { type Dirent, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../../loader/paths.js";

/** Stands for the computed part of a path. It is the character that @vercel/nft uses. */
export const WILDCARD = "\x1a";

const SPECIFIER =
  /\b(?:from|import|(?:import|require|(?:require|meta)\.resolve)\s*\(|import\.meta\.url\)\s*\()\s*(["'`])([^"'`\n]+)\1/g;
const RELATIVE_TEXT = /(["'`])(\.\.?\/[^"'`\n]*)\1(\s*\+)?/g;
const COMMENT_LINE = /^[ \t]*(\/\/|\/?\*).*$/gm;

/** It may find too much. */
export function specifiersIn(source: string): string[] {
  const found = Array.from(source.replace(COMMENT_LINE, "").matchAll(SPECIFIER), (match) => match[2] as string);
  return [...new Set(found)].filter((specifier) => !specifier.includes("${"));
}

/** Every string that looks like a relative path, as a pattern. */
export function relativePathsIn(path: string, source: string): string[] {
  return Array.from(source.matchAll(RELATIVE_TEXT), ([, , text = "", isJoined]) =>
    resolve(dirname(path), text.replace(/\$\{[^}]*\}/g, WILDCARD) + (isJoined ? WILDCARD : "")),
  );
}

/** In a fixed order, without `node_modules` and what is inside folders that `enters` refuses. */
export function* entriesBelow(folder: string, enters: (path: string) => boolean): Generator<[string, Dirent]> {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.name === "node_modules") continue;
    yield [path, entry];
    if (entry.isDirectory() && enters(path)) yield* entriesBelow(path, enters);
  }
}

/** The folder that a pattern's matches are below. */
export function baseOf(pattern: string): string {
  return dirname(`${pattern.split(WILDCARD)[0]}*`);
}

/** The paths that a pattern of `module` matches. Its base must be a folder. */
export function* matchesOf(pattern: string, module: string, enters: (path: string) => boolean): Generator<string> {
  const base = baseOf(pattern);
  const parts = pattern.split(WILDCARD).map((part) => part.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  // An import of ".js" may find TypeScript.
  const matcher = new RegExp(`^${parts.join(".*").replace(/\\\.([cm]?)js$/, "\\.$1[jt]sx?")}$`, "s");
  // All that lies below a module's own folder would be the whole project.
  const isDeep = !isWithin(base, module) || pattern.slice(pattern.indexOf(WILDCARD)).includes("/");
  for (const [path, entry] of entriesBelow(base, (folder) => isDeep && enters(folder)))
    if (!entry.isDirectory() && matcher.test(path)) yield path;
}

/** Only then is it worth finding out what each task can reach. */
export function mentionsCache(source: string): boolean {
  return /\bcache["']?\s*:|[{,]\s*cache\s*[,}]/.test(source);
}
