// Whether a file is an ES module or CommonJS.
import { dirname } from "node:path";
import { compileFunction } from "node:vm";
import { findUp, isTypeScript, readPackageJson } from "./paths.js";

export type Format = "module" | "commonjs";

const MODULE_SYNTAX = /(^|[;}])\s*(import\s*[\w{*"']|export\s*[\w{*])/m;

const packageTypes = new Map<string, string | undefined>();

/** What its extension or its package says. Otherwise its text decides. */
export function declaredFormat(path: string): Format | undefined {
  if (/\.[cm][jt]s$/.test(path)) return /\.m.s$/.test(path) ? "module" : "commonjs";
  const folder = dirname(path);
  if (!packageTypes.has(folder)) packageTypes.set(folder, readPackageJson(findUp("package.json", folder)).type);
  return packageTypes.get(folder) === "module" ? "module" : undefined;
}

export function hasModuleSyntax(source: string): boolean {
  if (!MODULE_SYNTAX.test(source)) return false;
  try {
    // The words may stand in a comment or a string.
    compileFunction(source);
    return false;
  } catch {
    return true;
  }
}

export function formatOf(path: string, source: string, prefersModules: boolean): Format {
  const mayBeModule = prefersModules || !isTypeScript(path);
  return declaredFormat(path) ?? (mayBeModule && hasModuleSyntax(source) ? "module" : "commonjs");
}
