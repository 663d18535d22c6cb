// The project's own modules as they are now. An embedded cluster loads the code in place, and must not see later edits.
import { existsSync, realpathSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, relative } from "node:path";
import { optionsOf } from "../../loader/compile.js";
import { isBare, isInstalled, isScript, packageOf, readSource } from "../../loader/paths.js";
import { findInPackage } from "../../loader/resolve.js";
import type { KnownModule } from "../../loader/settings.js";
import { findOwn } from "./graph.js";
import { findPackage } from "./packages.js";
import { baseOf, matchesOf, relativePathsIn, specifiersIn, WILDCARD } from "./references.js";

/** A computed path may be that of a large folder of data. */
const MOST_FOLDERS = 200;

/** The modules that it may load by a path that it computes, or run in a thread. */
function scriptsNamedIn(path: string, source: string): string[] {
  return relativePathsIn(path, source).flatMap((pattern) => {
    if (!pattern.includes(WILDCARD)) return (isScript(pattern) && findOwn(pattern, path)) || [];
    const base = baseOf(pattern);
    if (/\.\w+$/.test(pattern) && !isScript(pattern)) return [];
    let folders = 0;
    const enters = (folder: string): boolean => !basename(folder).startsWith(".") && ++folders <= MOST_FOLDERS;
    return existsSync(base) && statSync(base).isDirectory()
      ? [...matchesOf(pattern, path, enters)].filter(isScript)
      : [];
  });
}

function workspaceModules(specifier: string, importer: string): string[] {
  const folder = isBare(specifier) ? findPackage(specifier, dirname(importer)) : undefined;
  if (folder && isInstalled(realpathSync(folder))) return [];
  return (["import", "require"] as const).flatMap((kind) => findInPackage(specifier, importer, kind) ?? []);
}

/** A template's tsconfig.json need not be valid. */
function hasReadableConfig(path: string): boolean {
  try {
    return (optionsOf(path), true);
  } catch {
    return false;
  }
}

/** Adds the entries and what they import to `modules`. Those that it has already keep their text. */
export function snapshot(entries: string[], modules: Map<string, KnownModule>): void {
  const waiting = new Set(entries);
  for (const path of waiting) {
    if (modules.has(path) || isInstalled(path) || !(isScript(path) || path.endsWith(".json"))) continue;
    if (!entries.includes(path) && !hasReadableConfig(path)) continue;
    const source = readSource(path);
    const imports: KnownModule["imports"] = {};
    modules.set(path, { options: optionsOf(path), imports, source });
    if (!isScript(path)) continue;
    const found = scriptsNamedIn(path, source);
    for (const specifier of specifiersIn(source)) {
      if (isBuiltin(specifier) || packageOf(specifier) === "heddle") continue;
      const local = findOwn(specifier, path);
      if (local) imports[specifier] = relative(dirname(path), realpathSync(local));
      found.push(...(local ? [local] : workspaceModules(specifier, path)));
    }
    for (const each of found) if (existsSync(each)) waiting.add(realpathSync(each));
  }
}
