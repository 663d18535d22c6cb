// Finds modules as TypeScript does, which takes more spellings than Node: no extension, `.js` for `.ts`, and aliases.
import { realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as Oxc from "oxc-resolver";
import { isBare, isInstalled, isTypeScript, isWithin, packageOf } from "./paths.js";
import { settings } from "./settings.js";
import { tsconfigOf } from "./tsconfig.js";

type ImportKind = "import" | "require";

const SOURCES = { ".js": [".ts", ".tsx"], ".jsx": [".tsx"], ".mjs": [".mts"], ".cjs": [".cts"] };

const resolvers = new Map<string, Oxc.ResolverFactory>();

function resolverFor(kind: ImportKind, isSourceFirst: boolean): Oxc.ResolverFactory {
  const known = resolvers.get(kind + isSourceFirst);
  if (known) return known;
  const inOrder = (sources: string[], built: string[]): string[] =>
    isSourceFirst ? [...sources, ...built] : [...built, ...sources];
  const { ResolverFactory } = createRequire(import.meta.url)("oxc-resolver") as typeof Oxc;
  const made = new ResolverFactory({
    conditionNames: ["node", "module-sync", kind],
    extensions: [...inOrder([".ts", ".tsx", ".jsx"], [".js"]), ".json", ".node", ".mjs", ".cjs"],
    extensionAlias: Object.fromEntries(Object.entries(SOURCES).map(([built, all]) => [built, inOrder(all, [built])])),
    symlinks: false,
  });
  resolvers.set(kind + isSourceFirst, made);
  return made;
}

/** A long-lived driver calls this before it looks at files that may be new. */
export function forgetResolutions(): void {
  resolvers.clear();
}

function find(specifier: string, importer: string, kind: ImportKind): string | undefined {
  const isSourceFirst = isTypeScript(importer) && !isInstalled(importer);
  return resolverFor(kind, isSourceFirst).sync(dirname(importer), specifier).path;
}

/** The file of a relative specifier, or of an alias from tsconfig.json. Links in its path are not followed. */
export function findLocal(specifier: string, importer: string): string | undefined {
  if (/^(\.\.?(\/|$)|\/)/.test(specifier)) return find(specifier, importer, "import");
  if (isBuiltin(specifier) || isInstalled(importer)) return undefined;
  const aliases = tsconfigOf(importer)?.aliases?.(specifier) ?? [];
  return aliases.map((path) => find(path, importer, "import")).find(Boolean);
}

/** The file of a package's name or of a `#` specifier. Links in its path are not followed. */
export function findInPackage(specifier: string, importer: string, kind: ImportKind): string | undefined {
  // TypeScript that becomes CommonJS may have named a package that offers itself to `import` alone.
  return find(specifier, importer, kind) ?? (kind === "require" ? find(specifier, importer, "import") : undefined);
}

/** A file from which a package of `runtimeEnv.packages` is found. Undefined for any other specifier. */
export function listedImporter(specifier: string, importer: string): string | undefined {
  const { listed } = settings;
  const isListed = listed?.names.includes(packageOf(specifier)) && !isWithin(listed.folder, importer);
  return listed && isListed && !isBuiltin(specifier) ? join(listed.folder, "index.js") : undefined;
}

/** The real path that a specifier has whatever Node would say, if it has one. */
export function resolveFirst(specifier: string, importer: string): string | undefined {
  const known = settings.modules[importer];
  if (known && Object.hasOwn(known.imports, specifier)) return resolve(importer, "..", `${known.imports[specifier]}`);
  if (!isTypeScript(importer) || (known && isBare(specifier))) return undefined;
  const found = findLocal(specifier, importer);
  return found && realpathSync(found);
}

/** The real path of what Node has not found. */
export function resolveLast(specifier: string, importer: string, kind: ImportKind): string | undefined {
  const others = isBare(specifier) ? settings.installations.map((folder) => join(folder, "index.js")) : [];
  const found =
    [importer, ...others].map((from) => findInPackage(specifier, from, kind)).find(Boolean) ??
    findLocal(specifier, importer);
  return found && realpathSync(found);
}
