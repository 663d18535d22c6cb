// The files that are to be shipped, within the limits.
import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin } from "../../loader/paths.js";
import { UsageError } from "../../protocol/errors.js";
import { formatSize, parseSize } from "../../protocol/units.js";
import { settingOrDefault } from "../../config/settings.js";

const MOST_FILES = 100_000;
const SHOWN = 5;
const LONGEST_CHAIN = 40;

/** A file, a folder or a package that something has asked for. A refusal names the largest. */
export interface Inclusion {
  what: string;
  /** The path of a module or of a package, or the name of an option. */
  by: string;
  size: number;
  files: number;
  largest: [path: string, size: number];
}

export class Selection {
  /** The project's own files, by real path. */
  readonly files = new Map<string, { stats: Stats; by: string }>();
  /** The links on the way to them and to packages, with the real paths that they lead to. */
  readonly links = new Map<string, string>();
  readonly folders = new Set<string>();
  /** What the code refers to, but may hold credentials or lies outside the workspace. */
  readonly withheld = new Set<string>();
  private readonly inclusions: Inclusion[] = [];
  private readonly limit = settingOrDefault(process.env, "HEDDLE_MAX_CODE_SIZE", parseSize);
  size = 0;
  private count = 0;

  /** With `isShipped` false it has no limits. */
  constructor(
    private readonly excluded: string[],
    private readonly isShipped = true,
  ) {}

  isExcluded(path: string): boolean {
    return this.excluded.some((folder) => isWithin(folder, path));
  }

  inclusion(what: string, by: string): Inclusion {
    const inclusion: Inclusion = { what, by, size: 0, files: 0, largest: [what, 0] };
    this.inclusions.push(inclusion);
    return inclusion;
  }

  /** Counts a file by its size alone, before anything reads it. */
  charge(inclusion: Inclusion, size: number, path = inclusion.what): void {
    if (size > inclusion.largest[1]) inclusion.largest = [path, size];
    inclusion.size += size;
    inclusion.files++;
    this.size += size;
    if ((++this.count > MOST_FILES || this.size > this.limit) && this.isShipped) throw this.refusal();
  }

  add(path: string, stats: Stats, inclusion: Inclusion): void {
    if (this.files.has(path)) return;
    this.files.set(path, { stats, by: inclusion.by });
    this.withheld.delete(path);
    this.charge(inclusion, stats.size, path);
  }

  /** The real path of one that exists. The links that it passes are shipped, so that it leads there on a node too. */
  follow(path: string, depth = 0): string {
    if (dirname(path) === path || depth > LONGEST_CHAIN) return path;
    const here = join(this.follow(dirname(path), depth), path.slice(dirname(path).length));
    if (!lstatSync(here).isSymbolicLink()) return here;
    const real = this.links.get(here) ?? this.follow(resolve(dirname(here), readlinkSync(here)), depth + 1);
    this.links.set(here, real);
    return real;
  }

  private refusal(): UsageError {
    const measure = this.size > this.limit ? "size" : "files";
    const shown = (path: string): string => (path.startsWith("/") ? relative(".", path) || "." : path);
    const largest = this.inclusions
      .filter(({ files }) => files > 0)
      .sort((a, b) => b[measure] - a[measure])
      .slice(0, SHOWN)
      .map(({ what, by, size, files, largest: [path, most] }) => {
        const amount = measure === "size" ? formatSize(size) : `${files} files`;
        const isMostlyOne = measure === "size" && 2 * most > size;
        return isMostlyOne
          ? `${shown(path)} (${formatSize(most)}, for ${shown(by)})`
          : `${shown(what)} (${amount}, for ${shown(by)})`;
      });
    const limit = measure === "size" ? `${formatSize(this.limit)} (HEDDLE_MAX_CODE_SIZE)` : `${MOST_FILES} files`;
    return new UsageError(
      `The code to ship passes its limit of ${limit}. The largest parts so far: ${largest.join(", ")}. ` +
        `Leave a path out with "!PATH" in runtimeEnv.files, list a package in runtimeEnv.packages, ` +
        "and pass large data with file() or directory().",
    );
  }
}
