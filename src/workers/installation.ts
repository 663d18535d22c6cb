// Loads packages from the folder that was made for `runtimeEnv.packages`.
import { existsSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { packageOf } from "../client/environment/options.js";
import { codeOf } from "../protocol/errors.js";

/** Only a module in the folder can resolve from there as `import` does. */
const RESOLVER = "heddle-resolver.mjs";

export function markInstallation(folder: string): void {
  writeFileSync(join(folder, RESOLVER), "export const resolve = (name) => import.meta.resolve(name);\n");
}

export class Installation {
  private readonly load: NodeJS.Require;

  private constructor(private readonly folder: string) {
    this.load = createRequire(join(folder, "index.js"));
  }

  /** Undefined for a folder that is a node's own. */
  static at(folder: string | undefined): Installation | undefined {
    return folder && existsSync(join(folder, RESOLVER)) ? new Installation(folder) : undefined;
  }

  has(name: string): boolean {
    return /^[^./]/.test(name) && existsSync(join(this.folder, "node_modules", packageOf(name)));
  }

  /** Also gives a package that offers itself to `import` alone. */
  require(name: string): unknown {
    let path: string;
    try {
      path = this.load.resolve(name);
    } catch (error) {
      if (codeOf(error) !== "ERR_PACKAGE_PATH_NOT_EXPORTED") throw error;
      path = this.resolveImport(name);
    }
    return this.load(path);
  }

  /** What `await import(name)` would give. */
  import(name: string): object {
    const loaded: unknown = this.load(this.resolveImport(name));
    if (types.isModuleNamespaceObject(loaded)) return loaded as object;
    const exported = Object(loaded) as object;
    const names = Object.getOwnPropertyNames(exported).map((key): [string, PropertyDescriptor] => [
      key,
      { enumerable: true, configurable: true, get: (): unknown => Reflect.get(exported, key) },
    ]);
    return Object.defineProperties({}, { ...Object.fromEntries(names), default: { enumerable: true, value: loaded } });
  }

  private resolveImport(name: string): string {
    const { resolve } = this.load(`./${RESOLVER}`) as { resolve(name: string): string };
    return fileURLToPath(resolve(name));
  }
}
