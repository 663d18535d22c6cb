// The tsconfig.json that governs a file: the nearest one, or the one that it refers to for that file.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as GetTsconfig from "get-tsconfig";
import { findUp, UnreadableConfig } from "./paths.js";

/** Those that change what code does. */
const OPTIONS = [
  ...(["target", "useDefineForClassFields", "strict", "alwaysStrict", "strictNullChecks"] as const),
  ...(["experimentalDecorators", "emitDecoratorMetadata"] as const),
  ...(["verbatimModuleSyntax", "preserveValueImports", "importsNotUsedAsValues"] as const),
  ...(["jsx", "jsxFactory", "jsxFragmentFactory", "jsxImportSource"] as const),
];

export type CompilerOptions = Pick<GetTsconfig.TsConfigJson.CompilerOptions, (typeof OPTIONS)[number]>;

interface Tsconfig {
  options: CompilerOptions;
  /** The paths that `paths` and `baseUrl` give for a specifier. */
  aliases: GetTsconfig.PathsMatcher | null;
  includes(file: string): boolean;
  references: string[];
}

const parsed = new Map<string, Tsconfig>();
const nearest = new Map<string, string | undefined>();

function parse(path: string): Tsconfig {
  const library = createRequire(import.meta.url)("get-tsconfig") as typeof GetTsconfig;
  const config = library.parseTsconfig(path);
  const { compilerOptions = {}, references = [] } = config;
  let matcher: GetTsconfig.FileMatcher | undefined;
  return {
    options: Object.fromEntries(
      OPTIONS.flatMap((name) => (name in compilerOptions ? [[name, compilerOptions[name]]] : [])),
    ),
    aliases: library.createPathsMatcher({ path, config }),
    includes: (file) => (matcher ??= library.createFilesMatcher({ path, config }, true))(file) !== undefined,
    references: references
      .map((reference) => resolve(dirname(path), reference.path))
      .map((other) => (other.endsWith(".json") ? other : join(other, "tsconfig.json")))
      .filter((other) => existsSync(other)),
  };
}

function load(path: string): Tsconfig {
  try {
    if (!parsed.has(path)) parsed.set(path, parse(path));
    return parsed.get(path) as Tsconfig;
  } catch (error) {
    throw new UnreadableConfig(path, error);
  }
}

export function tsconfigOf(file: string): Tsconfig | undefined {
  const folder = dirname(file);
  if (!nearest.has(folder)) nearest.set(folder, findUp("tsconfig.json", folder));
  const path = nearest.get(folder);
  const own = path === undefined ? undefined : load(path);
  if (!own || own.references.length === 0 || own.includes(file)) return own;
  return own.references.map(load).find(({ includes }) => includes(file)) ?? own;
}
