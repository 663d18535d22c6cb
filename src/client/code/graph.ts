// What follows from the imports among the project's own modules.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { compile, sourceOf } from "../../loader/compile.js";
import { declaredFormat } from "../../loader/format.js";
import { findUp, isBare, isTypeScript } from "../../loader/paths.js";
import { findLocal } from "../../loader/resolve.js";
import { type KnownModule, settings } from "../../loader/settings.js";
import { declaringModules } from "../modules.js";
import { findPackage } from "./packages.js";

type Modules = ReadonlyMap<string, KnownModule>;

/** As the loader finds it. To JavaScript, a tsconfig.json that cannot be read is of no concern. */
export function findOwn(specifier: string, importer: string): string | undefined {
  if (!isTypeScript(importer) && isBare(specifier) && findPackage(specifier, dirname(importer))) return undefined;
  try {
    const found = findLocal(specifier.replace(/\?.*/s, ""), importer);
    return found && existsSync(found) ? found : undefined;
  } catch (error) {
    if (isTypeScript(importer)) throw error;
    return undefined;
  }
}

function reachedFrom(start: string, modules: Modules): Set<string> {
  const reached = new Set([start]);
  for (const path of reached)
    for (const next of Object.values(modules.get(path)?.imports ?? {})) reached.add(resolve(dirname(path), next));
  return reached;
}

/**
 * Of modules that import each other, the one that was imported first runs last. Executors must enter the circle there
 * too, or a module would run before what it uses.
 */
export function inLoadOrder(entries: string[], modules: Modules): string[] {
  const reach = new Map(entries.map((entry) => [entry, reachedFrom(entry, modules)]));
  const wayInto = (entry: string): string =>
    entries.findLast((other) => reach.get(entry)?.has(other) && reach.get(other)?.has(entry)) ?? entry;
  return [...new Set(entries.flatMap((entry) => [wayInto(entry), entry]))];
}

/** Whether TypeScript outside a package of type "module" is to be ES modules, as it is in this driver. */
export function prefersModules(entries: string[], modules: Modules): boolean {
  const isOpen = (path: string): boolean => isTypeScript(path) && !declaredFormat(path);
  const isModule = (path: string): boolean => declaringModules.get(path) ?? !findUp("package.json", dirname(path));
  const awaitsAtTop = (path: string): boolean => {
    try {
      return !compile(path, sourceOf(path), "commonjs");
    } catch (error) {
      return /top-level await/i.test(String(error));
    }
  };
  return (
    settings.prefersModules ||
    entries.filter(isOpen).some(isModule) ||
    entries
      .flatMap((entry) => [...reachedFrom(entry, modules)])
      .filter(isOpen)
      .some(awaitsAtTop)
  );
}
