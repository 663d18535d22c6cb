// Module hooks for `heddle run`. They run ahead of tsx's: in Node's loader thread, or in the program's own if they are not awaited.
import { readFileSync } from "node:fs";
import type { LoadHook, ResolveFnOutput, ResolveHook } from "node:module";

const SCRIPT = /^file:(?!.*\/node_modules\/).*\.(tsx?|jsx?)(\?|$)/;
const MODULE_SYNTAX = /^\uFEFF?\s*(import\s*[\w{*"']|export\s)/m;
/** What tsx appends to the URL of a file that it takes for CommonJS, when something is imported from it by name. */
const COMMONJS_MARK = /(%3F|\?)tsx-commonjs-.*$/;

/** heddle's own modules are plain JavaScript, so tsx is spared them. */
const OWN = new URL("..", import.meta.url).href;
const isOwn = (url: string | undefined): url is string => !!url?.startsWith(OWN) && url.endsWith(".js");

const SDK = `${OWN}index.js`;

/** A file with `import` is an ES module in any folder, so that it may await at its top level. */
function asModuleIfItImports(found: ResolveFnOutput): ResolveFnOutput {
  const url = found.url.replace(COMMONJS_MARK, "");
  const isModule =
    found.format !== "module" && SCRIPT.test(url) && MODULE_SYNTAX.test(readFileSync(new URL(url), "utf8"));
  return isModule ? { ...found, url, format: "module" } : found;
}

export const resolve: ResolveHook = (specifier, context, next) => {
  if (specifier === "heddle") return { url: SDK, format: "module", shortCircuit: true };
  if (![...context.conditions].includes("import")) return next(specifier, context);
  if (isOwn(context.parentURL) && /^\.\.?\/.*\.js$/.test(specifier))
    return { url: new URL(specifier, context.parentURL).href, format: "module", shortCircuit: true };
  const found = next(specifier, context);
  return found instanceof Promise ? found.then(asModuleIfItImports) : asModuleIfItImports(found);
};

export const load: LoadHook = (url, context, next) =>
  isOwn(url) ? { format: "module", source: readFileSync(new URL(url)), shortCircuit: true } : next(url, context);
