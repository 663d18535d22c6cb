// A tree: a folder with a version's files in the places that they had in the workspace.
import { linkSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { COMPILED_FOLDER, type Layout, type Manifest, ROOT_FOLDER } from "../../../client/code/manifest.js";
import { packageFile } from "../../../support/package.js";
import type { CodeSetup } from "../../protocol.js";
import { digest } from "../../../protocol/values/hash.js";
import { stampOf } from "../../../support/files.js";

/** The node's heartbeats and reports go on between slices of this many files. */
const SLICE = 500;

/** Puts a link in the place of whatever is there. */
export function placeLink(path: string, target: string): void {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { recursive: true, force: true });
  symlinkSync(target, path);
}

/** Gives each file below `from` a second name below `to`, except in the folders of `skipped`. */
export async function linkFiles(from: string, to: string, skipped: ReadonlySet<string>): Promise<void> {
  const folders = [""];
  let linked = 0;
  for (const folder of folders) {
    mkdirSync(to + folder, { recursive: true });
    for (const entry of readdirSync(from + folder, { withFileTypes: true })) {
      const path = `${folder}/${entry.name}`;
      if (!entry.isDirectory()) linkSync(from + path, to + path);
      else if (!skipped.has(to + path)) folders.push(path);
      if (++linked % SLICE === 0) await setImmediate();
    }
  }
}

/** Adds what no layer has. `listed` is where `runtimeEnv.packages` are installed. */
export function completeTree(tree: string, { folders, links }: Layout, listed: CodeSetup["loader"]["listed"]): void {
  const root = join(tree, ROOT_FOLDER);
  for (const folder of ["", ...folders]) mkdirSync(join(root, folder), { recursive: true });
  for (const [path, target] of links) placeLink(join(root, path), target || ".");
  // Whatever project the node's folder is in has no say here.
  for (const name of ["package.json", "tsconfig.json"]) writeFileSync(join(tree, name), "{}");
  // For threads and child processes, which have no hooks.
  placeLink(join(tree, "node_modules/heddle"), fileURLToPath(packageFile("")));
  for (const name of listed?.names ?? [])
    placeLink(join(tree, "node_modules", name), join(`${listed?.folder}`, "node_modules", name));
}

/** It changes when a task writes among the program's own files. Undefined if there are too many to look at in one go. */
export function stampOfTree(tree: string): string | undefined {
  const [folders, stamps] = [[join(tree, ROOT_FOLDER)], [] as string[]];
  for (const folder of folders)
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.isDirectory() && entry.name !== "node_modules") folders.push(path);
      if (stamps.push(`${path} ${entry.isFile() && stampOf(path)}`) > 10 * SLICE) return undefined;
    }
  return digest(stamps.join("\n"));
}

/** Where a path of the manifest is on this machine. */
export function placeIn(tree: string, path: string): string {
  return resolve(tree, ROOT_FOLDER, path);
}

/** What an executor needs to load the code. */
export function codeSetupOf(
  { entries, modules, prefersModules, layout }: Omit<Manifest, "layers">,
  tree: string,
  packages: Pick<CodeSetup["loader"], "listed" | "installations">,
): CodeSetup {
  return {
    entries: entries.map(([path, tasks]) => [placeIn(tree, path), tasks]),
    root: layout && join(tree, ROOT_FOLDER),
    loader: {
      ...packages,
      ...(layout && { cache: join(tree, COMPILED_FOLDER) }),
      prefersModules,
      modules: Object.fromEntries(Object.entries(modules).map(([path, module]) => [placeIn(tree, path), module])),
    },
  };
}
