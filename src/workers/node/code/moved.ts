import { existsSync, realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { Manifest } from "../../../client/code/manifest.js";

/** An embedded cluster's kept work names its code by absolute paths, which end when the project is moved. */
export function followMove(manifest: Manifest): Manifest {
  const { origin, entries, modules, cwd } = manifest;
  if (origin === undefined || entries.every(([path]) => existsSync(path))) return manifest;
  const here = realpathSync(".");
  const moved = (path: string): string => resolve(here, relative(origin, path));
  return {
    ...manifest,
    entries: entries.map(([path, tasks]) => [moved(path), tasks]),
    modules: Object.fromEntries(Object.entries(modules).map(([path, module]) => [moved(path), module])),
    cwd: cwd && moved(cwd),
  };
}
