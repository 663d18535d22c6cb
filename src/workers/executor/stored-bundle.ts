// Format 1 stored a version as one bundled module, which expects these of its executor.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import { findInPackage, listedImporter } from "../../loader/resolve.js";

/** For each module, the tasks that it is known to declare, and what runs its top level. */
export type Contents = [tasks: string[], load: () => unknown][];

export async function contentsOf(bundle: string): Promise<Contents> {
  const require = createRequire(bundle);
  /** A package of `runtimeEnv.packages` as an ES module sees it, but at once. */
  const importNow = (name: string): unknown => {
    const loaded: unknown = require(findInPackage(name, listedImporter(name, bundle) ?? bundle, "import") ?? name);
    return types.isModuleNamespaceObject(loaded) ? loaded : { ...Object(loaded), default: loaded };
  };
  Reflect.set(globalThis, Symbol.for("heddle.host"), { require, import: importNow });
  return ((await import(pathToFileURL(bundle).href)) as { default: Contents }).default;
}
