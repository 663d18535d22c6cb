// Follows the modules that declare tasks to every file and package that they need.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, join, relative } from "node:path";
import { optionsOf } from "../../loader/compile.js";
import { findUp, isBare, isInstalled, isScript, isWithin, type PackageJson, packageOf } from "../../loader/paths.js";
import { readPackageJson, UnreadableConfig } from "../../loader/paths.js";
import { findInPackage } from "../../loader/resolve.js";
import type { KnownModule } from "../../loader/settings.js";
import { analyze } from "./analysis.js";
import { findOwn } from "./graph.js";
import { dependenciesOf, findPackage, packageFolderOf, type Package, readPackage } from "./packages.js";
import { baseOf, entriesBelow, matchesOf, WILDCARD } from "./references.js";
import { hasPrivateKey, isHidden, isSettingsFile, LARGEST_KEY_FILE, looksSecret } from "./secrets.js";
import type { Inclusion, Selection } from "./selection.js";
import { isInReach } from "./workspace.js";

export const NAMED = "runtimeEnv.files";
const SOURCE_MAP = /^\/\/# sourceMappingURL=([^:\s]+)\s*$/m;
/** Where node-gyp and prebuildify put a project's own addon. */
const ADDON_FOLDERS = ["build/Release", "prebuilds"];

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();
const isImportable = (path: string): boolean => isScript(path) || /\.(json|node)$/.test(path);
const declaredIn = (json: PackageJson): Record<string, string> => ({
  ...json.devDependencies,
  ...json.optionalDependencies,
  ...json.dependencies,
});

export class FileTracer {
  /** The project's own, by real path. */
  readonly modules = new Map<string, KnownModule>();
  readonly packages = new Map<string, Package>();
  /** The folders of packages that came from a path, an address or git. */
  readonly unpublished = new Set<string>();
  /** The names in the `dependencies` of the project's own packages. */
  private readonly wanted = new Set<string>();
  private readonly manifests = new Map<string | undefined, PackageJson>();

  /** `provided` has the packages that nodes have, or install themselves. */
  constructor(
    readonly selection: Selection,
    private readonly provided: string[],
    private readonly seen: Map<string, Buffer>,
  ) {}

  /** Takes a file that is imported or asked for by name, whatever it is called. */
  private addFile(path: string, inclusion: Inclusion): void {
    const real = this.selection.follow(path);
    if (isInstalled(real)) return this.addPackage(packageFolderOf(real), inclusion.by);
    this.selection.add(real, statSync(real), inclusion);
    if (isScript(real) && !this.modules.has(real)) this.modules.set(real, { imports: {} });
  }

  /** Takes all below a folder that does not look secret. */
  private addFolder(folder: string, inclusion: Inclusion, asker: string): void {
    const { selection } = this;
    const real = selection.follow(folder);
    if (isInstalled(real)) return this.addPackage(packageFolderOf(real), inclusion.by);
    if (selection.folders.has(real)) return;
    selection.folders.add(real);
    const enters = (path: string): boolean => !isHidden(path, real) && !selection.isExcluded(path);
    for (const [path, entry] of entriesBelow(real, enters)) {
      if (entry.isDirectory() && enters(path)) selection.folders.add(path);
      else this.offer(path, inclusion, inclusion.by === NAMED ? join(real, "*") : asker);
    }
  }

  /** `named` are the paths of `runtimeEnv.files`. */
  async run(entries: string[], named: string[]): Promise<void> {
    const { selection } = this;
    for (const path of entries) this.addFile(path, selection.inclusion(path, "its tasks"));
    for (const path of named) {
      const inclusion = selection.inclusion(path, NAMED);
      if (statSync(path).isDirectory()) this.addFolder(path, inclusion, path);
      else this.addFile(path, inclusion);
    }
    // The map grows meanwhile.
    for (const [path, module] of this.modules) {
      await this.readModule(path, module).catch((error: unknown) => {
        // A template's tsconfig.json or package.json need not be valid. Its scripts go as plain files.
        if (!(error instanceof UnreadableConfig) || entries.includes(path)) throw error;
        this.modules.delete(path);
      });
    }
  }

  /** A module stays as the driver first saw it, which is what it has loaded itself. */
  bytesOf(module: string): Buffer {
    if (!this.seen.has(module)) this.seen.set(module, readFileSync(module));
    return this.seen.get(module) as Buffer;
  }

  textOf(module: string): string {
    return new TextDecoder().decode(this.bytesOf(module));
  }

  /** Takes what the code only seems to need, unless that is unsafe. */
  private offer(path: string, inclusion: Inclusion, asker: string): void {
    const { selection } = this;
    if (selection.isExcluded(path) || !existsSync(path)) return;
    const real = realpathSync(path);
    if (isInstalled(real)) return this.addFile(path, inclusion);
    const stats = statSync(real);
    const isSecret = looksSecret(path, asker) || looksSecret(real, asker) || this.isKey(real);
    if (isSecret || (real !== path && !isInReach(real, dirname(asker)))) this.withhold(path);
    else if (stats.isDirectory()) this.addFolder(path, inclusion, asker);
    else if (stats.isFile()) this.addFile(path, inclusion);
  }

  private isKey(path: string): boolean {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= LARGEST_KEY_FILE && !isScript(path) && hasPrivateKey(readFileSync(path));
  }

  private withhold(path: string): void {
    if (!this.selection.files.has(path)) this.selection.withheld.add(path);
  }

  private async readModule(path: string, module: KnownModule): Promise<void> {
    const source = this.textOf(path);
    module.options = optionsOf(path);
    const declared = declaredIn(this.addPackageJson(path));
    const { specifiers, candidates, patterns, belowImported } = await analyze(path, source);
    const packages = candidates.filter((name) => Object.hasOwn(declared, packageOf(name)));
    for (const specifier of [...specifiers, ...packages]) this.addImport(specifier, path, module, declared);
    const guessed = candidates.flatMap((name) => (/^\.\.?\//.test(name) && findOwn(name, path)) || []);
    const [, map] = SOURCE_MAP.exec(source) ?? [];
    const paths = [...patterns, ...guessed.filter(isImportable), ...(map ? [join(dirname(path), map)] : [])];
    for (const inner of belowImported.length > 0 ? Object.values(module.imports) : []) {
      const other = join(dirname(path), inner);
      const roots = this.modules.has(other) ? (await analyze(other, this.textOf(other))).roots : [];
      paths.push(...roots.flatMap((root) => belowImported.map((pattern) => join(root, pattern))));
    }
    for (const pattern of paths) this.addPattern(pattern, path);
  }

  /** It decides a module's format and its `#` specifiers. */
  private addPackageJson(module: string): PackageJson {
    const path = findUp("package.json", dirname(module));
    if (path && !this.manifests.has(path)) {
      const json = readPackageJson(path);
      this.manifests.set(path, json);
      for (const name of Object.keys(json.dependencies ?? {})) this.wanted.add(name);
      this.addFile(path, this.selection.inclusion(path, module));
      const addons = existsSync(join(dirname(path), "binding.gyp")) ? ADDON_FOLDERS : [];
      for (const folder of addons) this.addPattern(join(dirname(path), folder, `${WILDCARD}.node`), module);
    }
    return this.manifests.get(path) ?? {};
  }

  private addImport(specifier: string, importer: string, module: KnownModule, declared: Record<string, string>): void {
    if (isBuiltin(specifier) || this.provided.includes(packageOf(specifier))) return;
    const local = findOwn(specifier, importer);
    // A path from the root is the node's own.
    if (local && !specifier.startsWith("/") && this.addImported(local, importer))
      module.imports[specifier] = relative(dirname(importer), realpathSync(local));
    if (local) return;
    const folder = isBare(specifier) ? findPackage(specifier, dirname(importer)) : undefined;
    if (folder && this.addDependency(folder, importer, declared[packageOf(specifier)])) return;
    for (const kind of ["import", "require"] as const) {
      const found = findInPackage(specifier, importer, kind);
      if (found) this.addImported(found, importer);
    }
  }

  private addImported(path: string, importer: string): boolean {
    if (this.selection.isExcluded(path)) return false;
    const isData = !isScript(path) && !path.endsWith(".node") && !isInstalled(realpathSync(path));
    const isSecret = isData ? looksSecret(path, importer) || this.isKey(path) : isSettingsFile(path);
    if (isSecret) this.withhold(path);
    else this.addFile(path, this.selection.inclusion(path, importer));
    return !isSecret;
  }

  /** False for a package of the workspace, whose modules are followed one by one. */
  private addDependency(folder: string, by: string, wanted = ""): boolean {
    const real = this.selection.follow(folder);
    if (/[:/]/.test(wanted) && !/^(npm|catalog):/.test(wanted)) this.unpublished.add(real);
    if (isInstalled(real)) this.addPackage(real, by);
    else this.offer(join(real, "package.json"), this.selection.inclusion(folder, by), join(real, "*"));
    return isInstalled(real);
  }

  private addPackage(folder: string, by: string): void {
    if (this.packages.has(folder) || this.selection.isExcluded(folder)) return;
    if (!isFolder(folder)) return this.selection.add(folder, statSync(folder), this.selection.inclusion(folder, by));
    const found = readPackage(folder, this.selection, by);
    this.packages.set(folder, found);
    const declared = declaredIn(found.json);
    for (const name of dependenciesOf(found, this.wanted)) {
      const dependency = this.provided.includes(name) ? undefined : findPackage(name, folder);
      if (!dependency || this.addDependency(dependency, folder, declared[name])) continue;
      const main = findInPackage(name, join(folder, "package.json"), "require");
      if (main) this.addImported(main, folder);
    }
  }

  private addPattern(pattern: string, module: string): void {
    const { selection } = this;
    const hasWildcard = pattern.includes(WILDCARD);
    const base = hasWildcard ? baseOf(pattern) : pattern;
    const inclusion = selection.inclusion(base, module);
    if (!hasWildcard) {
      const path = existsSync(pattern) || !isScript(pattern) ? pattern : findOwn(pattern, module);
      if (path && basename(path) !== "node_modules") this.offer(path, inclusion, module);
    } else if (isFolder(base) && !selection.isExcluded(base) && basename(base) !== "node_modules") {
      if (isInstalled(realpathSync(base))) return this.addFolder(base, inclusion, module);
      const enters = (path: string): boolean => !isHidden(path, base) && !selection.isExcluded(path);
      if (!isWithin(base, module) && isHidden(base, dirname(module))) return this.withhold(base);
      for (const path of matchesOf(pattern, module, enters)) this.offer(path, inclusion, module);
    }
  }
}
