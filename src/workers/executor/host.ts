import { createRequire } from "node:module";
import { join } from "node:path";
import { HOST_KEY } from "../../client/host.js";
import type { Host } from "../../client/host.js";
import { show } from "../../protocol/units.js";
import type { Setup } from "../protocol.js";

/** Gives shipped code the SDK, and the packages that could not be bundled. */
export function installHost(sdk: object, { installations, nodeName }: Pick<Setup, "installations" | "nodeName">): void {
  const requires = [...installations.map((folder) => join(folder, "index.js")), import.meta.url].map((from) =>
    createRequire(from),
  );
  const has = (require: NodeJS.Require, name: string): boolean => {
    try {
      return require.resolve(name) !== undefined;
    } catch {
      return false;
    }
  };
  function load(name: string): unknown {
    if (name === "heddle") return sdk;
    const require = requires.find((each) => has(each, name));
    if (require) return require(name);
    const remedy = `install it in ${installations[0]}, where that node runs`;
    const message = `The package ${show(name)} cannot be bundled and is not on node ${show(nodeName)}: ${remedy}.`;
    throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
  }
  const host: Host = { require: Object.assign(load, requires[0]) };
  Reflect.set(globalThis, Symbol.for(HOST_KEY), host);
}
