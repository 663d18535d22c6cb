import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { findUp, foldersUp, isWithin, readPackageJson } from "../../loader/paths.js";

/** The root of the npm or pnpm workspace that a folder is in, or else of its package, or else the folder. */
export function workspaceOf(folder: string): string {
  const isRoot = (each: string): boolean =>
    existsSync(join(each, "pnpm-workspace.yaml")) || !!readPackageJson(join(each, "package.json")).workspaces;
  return foldersUp(folder).find(isRoot) ?? dirname(findUp("package.json", folder) ?? join(folder, "package.json"));
}

/** Whether a path is in the workspace or the git repository that a folder is in. */
export function isInReach(path: string, folder: string): boolean {
  const repository = findUp(".git", folder);
  return isWithin(workspaceOf(folder), path) || (repository !== undefined && isWithin(dirname(repository), path));
}

/** The deepest folder that has `folder` and all the paths. */
export function commonFolder(folder: string, paths: Iterable<string>): string {
  for (const path of paths) while (!isWithin(folder, path)) folder = dirname(folder);
  return folder;
}
