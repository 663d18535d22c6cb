// What a path or a specifier says about a module.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, UsageError } from "../protocol/errors.js";

export interface PackageJson {
  name?: string;
  version?: string;
  type?: string;
  private?: boolean;
  workspaces?: unknown;
  cpu?: unknown;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, unknown>;
}

export class UnreadableConfig extends UsageError {
  constructor(path: string, cause: unknown) {
    super(`${path} cannot be read (${messageOf(cause).replace(/\.$/, "")}): correct it.`);
  }
}

export const isScript = (path: string): boolean => /\.([cm]?[jt]s|[jt]sx)$/.test(path) && !/\.d\.[cm]?ts$/.test(path);
export const isTypeScript = (path: string): boolean => /\.([cm]?ts|tsx)$/.test(path);
/** A workspace's own packages are only linked from `node_modules`, so their real paths are not in it. */
export const isInstalled = (realPath: string): boolean => realPath.includes("/node_modules/");
export const isBare = (specifier: string): boolean => /^(?!\.\.?(\/|$))[^/#][^:]*$/.test(specifier);
export const isWithin = (folder: string, path: string): boolean => join(path, "/").startsWith(join(folder, "/"));

/** The package that an import such as `"@scope/name/part"` is of. */
export function packageOf(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
}

/** The folder itself, and then each one above it. */
export function foldersUp(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUp(dirname(folder))];
}

/** The nearest `name` in the folder or above it. */
export function findUp(name: string, folder: string): string | undefined {
  return foldersUp(folder)
    .map((each) => join(each, name))
    .find((path) => existsSync(path));
}

export function readPackageJson(path: string | undefined): PackageJson {
  try {
    return path && existsSync(path) ? (Object(JSON.parse(readSource(path))) as PackageJson) : {};
  } catch (error) {
    throw new UnreadableConfig(`${path}`, error);
  }
}

/** As Node reads a module: UTF-8, with or without a BOM. */
export function readSource(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}
