import { createRequire, isBuiltin } from "node:module";
import { join } from "node:path";
import { packageOf } from "../../client/environment/options.js";
import { HOST_KEY } from "../../client/host.js";
import type { Host } from "../../client/host.js";
import { show } from "../../protocol/units.js";
import { Installation } from "../installation.js";
import type { Setup } from "../protocol.js";

/** Gives shipped code the SDK, and the packages that could not be bundled. */
export function installHost(sdk: object, { installations, nodeName }: Pick<Setup, "installations" | "nodeName">): void {
  const requires = [...installations.map((folder) => join(folder, "index.js")), import.meta.url].map((from) =>
    createRequire(from),
  );
  const listed = Installation.at(installations[0]);
  const has = (require: NodeJS.Require, name: string): boolean => {
    try {
      return require.resolve(name) !== undefined;
    } catch {
      return false;
    }
  };
  function load(name: string): unknown {
    if (name === "heddle") return sdk;
    if (!isBuiltin(name) && listed?.has(name)) return listed.require(name);
    const require = requires.find((each) => has(each, name));
    if (require) return require(name);
    const remedy = `list ${show(packageOf(name))} in runtimeEnv.packages, or install it in ${installations[listed ? 1 : 0]}, where that node runs`;
    const message = `The package ${show(name)} cannot be bundled and is not on node ${show(nodeName)}: ${remedy}.`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const host: Host = {
    require: Object.assign(load, requires[0]),
    import: (name) => (listed?.has(name) ? listed.import(name) : load(name)),
  };
  Reflect.set(globalThis, Symbol.for(HOST_KEY), host);
}
