// Installed packages are shipped whole, with what they may load. No reading of their code could find all that they open.
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, type Stats } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join } from "node:path";
import { hashOf, readCached, writeCached } from "../../loader/cache.js";
import { signatureOf } from "../../loader/file-hash.js";
import { foldersUp, isBare, isScript, isWithin, packageOf, readPackageJson } from "../../loader/paths.js";
import type { PackageJson } from "../../loader/paths.js";
import { specifiersIn } from "./references.js";
import { hasPrivateKey, isSettingsFile } from "./secrets.js";
import type { Inclusion, Selection } from "./selection.js";

/** Types and source maps, and what a compiler leaves behind. TypeScript itself reads its `lib.*.d.ts`. */
const NEVER_LOADED = /(?<!\/lib(\.[\w.]+)?)\.d\.[cm]?ts$|\.([cm]?[jt]s)\.map$|\.(o|o\.d|a)$/;
const COMPILED = /^build\/|\.(node|dylib|so(\.\d+)*)$/;
/** An addon with one of these is built against V8, and not against Node-API. */
const V8_ADDON = ["node_register_module_v", "node_module_register"];

/** What takes a reading of all its files. */
interface Contents {
  hash: string;
  /** Leaves out compiled code, which differs from one machine to the next. */
  portableHash: string;
  /** The packages that its code names. */
  imports: string[];
  keys: string[];
  addon: "none" | "node-api" | "v8";
}

export interface Package extends Contents {
  folder: string;
  json: PackageJson;
  /** By path from its folder. */
  files: Map<string, Stats>;
}

export const isExecutable = ({ mode }: Stats): boolean => (mode & 0o111) !== 0;

/** Those of `packages` that `parent` has installed for this platform, out of one for each. */
export function picksOf(parent: Package, packages: Package[]): Package[] {
  const { optionalDependencies: optional } = parent.json;
  return optional
    ? packages.filter(({ json }) => json.cpu !== undefined && Object.hasOwn(optional, `${json.name}`))
    : [];
}

/** The folder that a bare specifier leads to. Links in its path are not followed. */
export function findPackage(specifier: string, from: string): string | undefined {
  const name = packageOf(specifier);
  return foldersUp(from)
    .map((folder) => join(folder, "node_modules", name))
    .find((folder) => existsSync(folder));
}

/** The folder of the package that a real path in `node_modules` belongs to. */
export function packageFolderOf(path: string): string {
  return /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? path;
}

function list(folder: string, selection: Selection, inclusion: Inclusion): Map<string, Stats> {
  const files = new Map<string, Stats>();
  const add = (inner: string, stats: Stats): void => {
    files.set(inner, stats);
    selection.charge(inclusion, stats.size, `${folder}/${inner}`);
  };
  const visit = (inner: string): void => {
    const path = `${folder}/${inner}`;
    if (inner === "node_modules" || isSettingsFile(inner) || NEVER_LOADED.test(path)) return;
    if (selection.isExcluded(path)) return;
    const stats = lstatSync(path);
    if (stats.isDirectory()) for (const name of readdirSync(path).sort()) visit(`${inner}/${name}`);
    else if (stats.isFile()) add(inner, stats);
    else if (stats.isSymbolicLink() && existsSync(path) && isWithin(folder, realpathSync(path))) selection.follow(path);
  };
  for (const name of readdirSync(folder).sort()) visit(name);
  return files;
}

function read(folder: string, files: Map<string, Stats>): Contents {
  const imports = new Set<string>();
  const keys: string[] = [];
  const hashes: [path: string, isExecutable: boolean, hash: string][] = [];
  let addon: Contents["addon"] = "none";
  for (const [path, stats] of files) {
    const bytes = readFileSync(join(folder, path));
    if (isScript(path)) for (const each of specifiersIn(bytes.toString())) imports.add(packageOf(each));
    if (path.endsWith(".node") && addon !== "v8")
      addon = V8_ADDON.some((name) => bytes.includes(name)) ? "v8" : "node-api";
    if (!isScript(path) && hasPrivateKey(bytes)) keys.push(path);
    else hashes.push([path, isExecutable(stats), hashOf(bytes)]);
  }
  const portable = hashes.filter(([path]) => addon === "none" || isScript(path) || !COMPILED.test(path));
  const packages = [...imports].filter((name) => isBare(name) && !isBuiltin(name));
  return { hash: hashOf(hashes), portableHash: hashOf(portable), imports: packages, keys, addon };
}

export function readPackage(folder: string, selection: Selection, by: string): Package {
  const files = list(folder, selection, selection.inclusion(folder, by));
  const key = hashOf(["package 2", folder, Array.from(files, ([path, stats]) => `${path} ${signatureOf(stats)}`)]);
  const contents = readCached<Contents>(key) ?? writeCached(key, read(folder, files));
  for (const path of contents.keys) if (files.delete(path)) selection.withheld.add(join(folder, path));
  const json = { name: basename(folder), ...readPackageJson(join(folder, "package.json")) };
  return { ...contents, folder, json, files };
}

/**
 * All that it declares for its run, and what it imports without declaring it, as Prisma does its generated client. What
 * it develops with counts only if the project has `wanted` that too.
 */
export function dependenciesOf({ json, imports }: Package, wanted: ReadonlySet<string>): string[] {
  const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta, devDependencies = {} } = json;
  const declared = { ...dependencies, ...optionalDependencies, ...peerDependencies, ...peerDependenciesMeta };
  const names = [...Object.keys(declared), ...imports.filter((name) => !(name in devDependencies) || wanted.has(name))];
  return [...new Set(names)].filter((name) => !name.startsWith("@types/")).sort();
}
