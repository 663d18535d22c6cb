// Hooks for `require`. Node 20 has no public ones.
import Module from "node:module";
import { fileURLToPath } from "node:url";
import { codeOf } from "../protocol/errors.js";
import { packageFile } from "../support/package.js";
import { compile, sourceOf } from "./compile.js";
import { declaredFormat } from "./format.js";
import { isBare, isInstalled, isScript, isTypeScript } from "./paths.js";
import { listedImporter, resolveFirst, resolveLast } from "./resolve.js";
import { IMPORTED_KEY, settings } from "./settings.js";

interface Loading {
  filename: string | null;
  parent: unknown;
  exports: unknown;
  _compile(source: string, filename: string, format?: "module"): void;
}
type Reader = (module: Loading, path: string) => void;

interface Internals {
  _resolveFilename(request: string, parent?: Loading, isMain?: boolean, options?: { paths?: string[] }): string;
  _extensions: Record<".js" | ".json", Reader>;
}

const HEDDLE = fileURLToPath(packageFile("dist/"));

function hookResolving(internals: Internals): void {
  const next = internals._resolveFilename.bind(Module);
  internals._resolveFilename = (request, parent, isMain, options) => {
    const importer = parent?.filename;
    if (request === "heddle") return `${HEDDLE}index.js`;
    if (!importer || importer.startsWith(HEDDLE) || options?.paths) return next(request, parent, isMain, options);
    const listed = listedImporter(request, importer);
    const first = listed ? undefined : resolveFirst(request, importer);
    const isPlain = isInstalled(importer) && !isTypeScript(importer);
    try {
      return first ?? next(request, parent, isMain, listed ? { paths: [listed] } : options);
    } catch (error) {
      // Packages try for what may be absent, and must not be given something else.
      if (isPlain && isBare(request) && codeOf(error) === "MODULE_NOT_FOUND")
        return next(request, parent, isMain, { paths: settings.installations });
      const last = isPlain ? undefined : resolveLast(request, listed ?? importer, "require");
      if (last) return last;
      throw error;
    }
  };
}

function hookReading({ _extensions: readers }: Internals): void {
  const { ".js": readScript, ".json": readJson } = readers;
  // Node gives this one every extension that it does not know.
  readers[".js"] = (module, path) => {
    if (path === settings.program) process.mainModule = module as unknown as NodeJS.Module;
    // Old packages run their command line when they have no parent, and `import` gives them none.
    else if (module.parent === undefined) module.parent = new Module("import");
    const isNodes = isInstalled(path) || !isScript(path) || declaredFormat(path) === "module";
    if (isNodes && !isTypeScript(path) && !path.endsWith(".jsx")) return readScript(module, path);
    const imported = Reflect.get(globalThis, Symbol.for(IMPORTED_KEY)) as Set<string> | undefined;
    // Node gives the copy that it has. Any other is compiled, since its imports would not pass the hooks.
    if (imported?.has(path)) return module._compile("", path, "module");
    const source = sourceOf(path);
    module._compile(compile(path, source, "commonjs")?.[1] ?? source, path);
  };
  readers[".json"] = (module, path) => {
    const source = settings.modules[path]?.source;
    if (source === undefined) readJson(module, path);
    else module.exports = JSON.parse(source);
  };
}

export function hookRequire(): void {
  hookResolving(Module as unknown as Internals);
  hookReading(Module as unknown as Internals);
}
