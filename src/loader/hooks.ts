// Hooks for `import`. They run in Node's loader thread, or in the program's own, where they are not awaited.
import { createRequire, isBuiltin, type LoadHook, type ResolveFnOutput, type ResolveHook } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import type * as Lexer from "cjs-module-lexer";
import { packageFile } from "../support/package.js";
import { compile, sourceOf } from "./compile.js";
import { formatOf } from "./format.js";
import { isInstalled, isScript, isTypeScript } from "./paths.js";
import { listedImporter, resolveFirst, resolveLast } from "./resolve.js";
import { IMPORTED_KEY, type LoaderSettings, settings } from "./settings.js";

const HEDDLE = packageFile("dist/").href;

export function initialize(given: LoaderSettings): void {
  Object.assign(settings, given);
}

/** Hooks in the program's own thread are asked for `require` too, which has its own. */
function isForRequire({ conditions }: { conditions?: Iterable<string> }): boolean {
  return [...(conditions ?? [])].includes("require");
}

export const resolve: ResolveHook = (specifier, context, next) => {
  const { parentURL } = context;
  if (isForRequire(context)) return next(specifier, context);
  if (specifier === "heddle") return { url: `${HEDDLE}index.js`, format: "module", shortCircuit: true };
  if (!parentURL?.startsWith("file:") || parentURL.startsWith(HEDDLE) || isBuiltin(specifier))
    return next(specifier, context);

  const [, name = "", query = ""] = /^([^?]*)(.*)$/s.exec(specifier) ?? [];
  const wanted = name.startsWith("file:") ? fileURLToPath(name) : name;
  const answer = (path: string): ResolveFnOutput => ({ url: pathToFileURL(path).href + query, shortCircuit: true });
  const importer = fileURLToPath(parentURL);
  const listed = listedImporter(wanted, importer);
  const first = listed ? undefined : settings.modules[wanted] ? wanted : resolveFirst(wanted, importer);
  if (first) return answer(first);

  const recover = (error: unknown): ResolveFnOutput => {
    const last = resolveLast(wanted, listed ?? importer, "import");
    if (last) return answer(last);
    throw error;
  };
  try {
    const found = next(specifier, listed ? { ...context, parentURL: pathToFileURL(listed).href } : context);
    return found instanceof Promise ? found.catch(recover) : found;
  } catch (error) {
    return recover(error);
  }
};

/** The names that Node would find in a CommonJS module, had it been given the compiled text. */
function exportsOf(path: string, seen = new Set<string>()): string[] {
  if (seen.has(path) || !isScript(path)) return [];
  seen.add(path);
  const source = sourceOf(path);
  const { parse } = createRequire(import.meta.url)("cjs-module-lexer") as typeof Lexer;
  const { exports, reexports } = parse(compile(path, source, "commonjs")?.[1] ?? source);
  const others = reexports.flatMap((name) => resolveFirst(name, path) ?? resolveLast(name, path, "require") ?? []);
  return [...exports, ...others.flatMap((other) => exportsOf(other, seen))];
}

/** An ES module that stands for what `require` gives, so that both ways lead to one copy. */
function wrapperOf(path: string, names: string[]): string {
  const quoted = [...new Set(names)].filter((name) => name !== "default").map((name) => JSON.stringify(name));
  return [
    `const all = process.getBuiltinModule("module").createRequire("/import")(${JSON.stringify(path)});`,
    `export default ${isTypeScript(path) ? `all?.__esModule && "default" in all ? all.default : all` : "all"};`,
    ...quoted.map((name, index) => `const _${index} = all?.[${name}]; export { _${index} as ${name} };`),
  ].join("\n");
}

export const load: LoadHook = (url, context, next) => {
  const path = url.startsWith("file:") && !url.startsWith(HEDDLE) ? fileURLToPath(url) : "";
  const isOurs = path.endsWith(".json") || (isScript(path) && (!isInstalled(path) || isTypeScript(path)));
  if (!isOurs || isForRequire(context)) return next(url, context);
  const text = sourceOf(path);
  let source: string;
  if (path.endsWith(".json")) {
    const hasNames = context.importAttributes?.type !== "json" && text.trimStart().startsWith("{");
    source = wrapperOf(path, hasNames ? Object.keys(JSON.parse(text) as object) : []);
  } else if (formatOf(path, text, settings.prefersModules) === "commonjs") {
    source = wrapperOf(path, exportsOf(path));
  } else {
    source = compile(path, text, "module")?.[1] ?? text;
    source += `\n;(globalThis[Symbol.for("${IMPORTED_KEY}")] ??= new Set()).add(import.meta.filename);`;
  }
  return { format: "module", source, shortCircuit: true };
};
