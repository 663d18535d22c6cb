// Shipped packages whose compiled code does not run on this node.
import { join } from "node:path";
import type { Layout, NativePackage } from "../../../client/code/manifest.js";
import { findPackage } from "../../../client/code/packages.js";
import { thisPlatform } from "../../../client/code/platform.js";
import { readPackageJson } from "../../../loader/paths.js";

export function unfitPackages({ native }: Layout): NativePackage[] {
  if (!native) return [];
  const isElsewhere = native.platform !== thisPlatform();
  return native.packages.filter(
    ({ abi = process.versions.modules }) => isElsewhere || abi !== process.versions.modules,
  );
}

/** The folder of the node's own copy, if it has that very version. */
export function findOwnCopy({ name, version }: NativePackage, installations: string[]): string | undefined {
  return installations
    .map((folder) => findPackage(name, folder))
    .find((copy) => copy && readPackageJson(join(copy, "package.json")).version === version);
}
