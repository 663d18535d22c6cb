// Turns one file of TypeScript into JavaScript, with a source map that keeps its lines.
import { createRequire } from "node:module";
import { basename, extname, relative } from "node:path";
import type * as Esbuild from "esbuild";
import { UsageError } from "../protocol/errors.js";
import { hashOf, readCached, writeCached } from "./cache.js";
import { withDecoratorMetadata } from "./decorator-metadata.js";
import { declaredFormat, type Format, hasModuleSyntax } from "./format.js";
import { isTypeScript, readSource } from "./paths.js";
import { settings } from "./settings.js";
import { type CompilerOptions, tsconfigOf } from "./tsconfig.js";

const load = createRequire(import.meta.url);
const COMMONJS_NAMES = /\b(require|__dirname|__filename)\b/;

// Code that is written for one format often uses the other's names, as tsx and bundlers allow.
const FOR_MODULES = {
  banner: `import.meta.require = process.getBuiltinModule("module").createRequire(import.meta.url);`,
  define: { require: "import.meta.require", __dirname: "import.meta.dirname", __filename: "import.meta.filename" },
};
const FOR_COMMONJS = {
  // In a function of its own, it may declare `__dirname` itself.
  banner:
    `const __importMeta = { dirname: __dirname, filename: __filename, ` +
    `url: require("node:url").pathToFileURL(__filename).href, ` +
    `resolve: (name) => require("node:url").pathToFileURL(require.resolve(name)).href }; (() => { "use strict";`,
  footer: "})();",
  define: { "import.meta": "__importMeta" },
};

/** Part of every key of the cache. Raise the number when the same input gives another output. */
export function compilerVersion(): string {
  return `1 ${(load("esbuild/package.json") as { version: string }).version}`;
}

export function sourceOf(path: string): string {
  return settings.modules[path]?.source ?? readSource(path);
}

/** Undefined for JavaScript, to which no tsconfig.json applies. */
export function optionsOf(path: string): CompilerOptions | undefined {
  if (!isTypeScript(path) && !path.endsWith(".jsx")) return undefined;
  return settings.modules[path]?.options ?? tsconfigOf(path)?.options ?? {};
}

/** Throws a `UsageError` with the place of a syntax error. */
export function transform(path: string, source: string, extra: Esbuild.TransformOptions = {}): string {
  const options = optionsOf(path);
  const run = (text: string, loader: string): string =>
    (load("esbuild") as typeof Esbuild).transformSync(text, {
      loader: loader as Esbuild.Loader,
      sourcefile: basename(path),
      target: "node20.19",
      platform: "node",
      charset: "utf8",
      tsconfigRaw: { compilerOptions: options ?? {} } as Esbuild.TsconfigRaw,
      ...extra,
    }).code;
  try {
    const code = run(source, extname(path).replace(/^\.[cm]?/, ""));
    // esbuild knows nothing of types, but it has shown that the file parses.
    const needsTypes = options?.emitDecoratorMetadata && code.includes("__decorateClass");
    return needsTypes ? run(withDecoratorMetadata(path, source, options), path.endsWith("x") ? "jsx" : "js") : code;
  } catch (error) {
    const [first] = (error as Partial<Esbuild.TransformFailure>).errors ?? [];
    if (!first?.location) throw error;
    const { line, column } = first.location;
    const place = `${relative(".", path)}:${line}:${column + 1}`;
    throw new UsageError(`Syntax error at ${place}: ${first.text.replace(/\.$/, "")}.`);
  }
}

/** The key of its JavaScript in the cache, and that. Undefined if Node runs the file as it is. */
export function compile(path: string, source: string, format: Format): [key: string, code: string] | undefined {
  const options = optionsOf(path);
  const isModule = format === "module";
  const hasOtherNames = isModule
    ? !declaredFormat(path) && COMMONJS_NAMES.test(source)
    : /\bimport\.meta\b/.test(source);
  if (!options && !(isModule ? hasOtherNames : hasModuleSyntax(source))) return undefined;
  const extra: Esbuild.TransformOptions = {
    ...(hasOtherNames && (isModule ? FOR_MODULES : FOR_COMMONJS)),
    ...(!isModule && { format: "cjs" }),
    keepNames: true,
    sourcemap: "inline",
    sourcesContent: false,
  };
  const key = hashOf([compilerVersion(), basename(path), source, options, extra]);
  const { cache } = settings;
  return [key, readCached<string>(key, cache) ?? writeCached(key, transform(path, source, extra), cache)];
}
