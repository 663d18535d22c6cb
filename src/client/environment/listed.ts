// Keeps the packages of `runtimeEnv.packages` out of a bundle.
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import type { Plugin } from "esbuild";
import { HOST } from "../host.js";
import { packageOf } from "./options.js";

function isInModulePackage(folder: string): boolean {
  const path = join(folder, "package.json");
  if (existsSync(path)) return (JSON.parse(readFileSync(path, "utf8").trim()) as { type?: string }).type === "module";
  return dirname(folder) !== folder && isInModulePackage(dirname(folder));
}

/** Whether Node takes a file for an ES module, and so gives its imports by its own rules. */
function isModule(file: string): boolean {
  return /\.m[jt]s$/.test(file) || (!/\.c[jt]s$/.test(file) && isInModulePackage(dirname(file)));
}

/** It leaves the namespace "host", which is the executor's `require`, to the plugin after it. */
export function leaveOut(packages: string[]): Plugin {
  return {
    name: "heddle-packages",
    setup(bundler) {
      bundler.onResolve({ filter: /./, namespace: "listed" }, ({ path }) => ({ path, namespace: "imported" }));
      bundler.onResolve({ filter: /^[^./#]/ }, ({ path, kind, importer }) => {
        if (isBuiltin(path) || !packages.includes(packageOf(path))) return undefined;
        return { path, namespace: kind !== "require-call" && isModule(importer) ? "listed" : "host" };
      });
      // Only a CommonJS module's names need not be known here, but its default export would be the whole module.
      bundler.onLoad({ filter: /./, namespace: "imported" }, ({ path }) => ({
        contents: `module.exports = ${HOST}.import(${JSON.stringify(path)});`,
      }));
      bundler.onLoad({ filter: /./, namespace: "listed" }, ({ path }) => ({
        contents: `export * from ${JSON.stringify(path)}; export default ${HOST}.import(${JSON.stringify(path)}).default;`,
      }));
    },
  };
}
