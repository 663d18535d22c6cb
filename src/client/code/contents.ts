// What a version ships, for `heddle deploy --dry-run`.
import { byName } from "../../protocol/resources.js";
import type { TracedVersion } from "./traced.js";

/** Paths start at the workspace's root. */
export interface Contents {
  files: { path: string; size: number; for: string }[];
  packages: { path: string; name?: string | undefined; version?: string | undefined; files: number; size: number }[];
  archives: string[];
  withheld: string[];
}

export function contentsOf({ trace: { selection, packages }, nameOf, archives }: TracedVersion): Contents {
  return {
    files: byName([...selection.files]).map(([path, { stats, by }]) => ({
      path: nameOf(path),
      size: stats.size,
      for: by.startsWith("/") ? nameOf(by) : by,
    })),
    packages: byName([...packages]).map(([path, { json, files }]) => ({
      path: nameOf(path),
      name: json.name,
      version: json.version,
      files: files.size,
      size: [...files.values()].reduce((sum, { size }) => sum + size, 0),
    })),
    archives,
    withheld: [...selection.withheld].map(nameOf).sort(),
  };
}
