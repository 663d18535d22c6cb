// Takes a snapshot of a runtime environment, with the files that it names.
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, readlinkSync } from "node:fs";
import { realpathSync, statSync, symlinkSync } from "node:fs";
import type { Stats } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { HeddleError, messageOf, UsageError } from "../../protocol/errors.js";
import { stepsOf } from "../../protocol/files.js";
import { formatSize, MIB, show } from "../../protocol/units.js";
import { removeTree } from "../../support/files.js";
import { packFolder, walk } from "../files/archive.js";
import { writeHeader } from "./header.js";
import type { ParsedEnv } from "./options.js";

/** They are part of the bundle, which each executor holds in memory. */
const LARGEST_FILES = 16 * MIB;
const MOST_FILES = 5000;

export interface PackedEnv {
  header: Buffer;
  /** The names of the packages that stay out of the bundle. */
  packages: string[];
}

/** Looks at sizes only, and stops at the limit, so that a huge folder is refused at once. */
function survey(root: string, paths: string[]): Map<string, Stats> {
  const found = new Map<string, Stats>();
  let size = 0;
  const add = (path: string, stats: Stats): void => {
    if (!stats.isFile() && !stats.isDirectory() && !stats.isSymbolicLink())
      throw new UsageError(`${show(path)} in runtimeEnv.files is neither a file, a folder nor a link: leave it out.`);
    found.set(path, stats);
    if (stats.isFile()) size += stats.size;
    if (size <= LARGEST_FILES && found.size <= MOST_FILES) return;
    throw new UsageError(
      `runtimeEnv.files passes its limit of ${formatSize(LARGEST_FILES)} and ${MOST_FILES} entries at ${show(path)}: ` +
        "list less, and pass large data with file() or directory().",
    );
  };
  for (const path of paths) {
    const real = realpathSync(join(root, path));
    if (!stepsOf(relative(root, real)))
      throw new UsageError(`${show(path)} in runtimeEnv.files is a link that leads outside ${root}: copy it in.`);
    if (paths.some((other) => path.startsWith(`${other}/`))) continue;
    const stats = statSync(real);
    add(path, stats);
    if (stats.isDirectory()) for (const [steps, inner] of walk(real)) add(join(path, ...steps), inner);
  }
  return found;
}

/** Of each file's mode only the run bit is kept, so that every checkout of a project gives the same bytes. */
function copyInto(folder: string, root: string, found: Map<string, Stats>): void {
  for (const [path, stats] of found) {
    const [from, to] = [join(root, path), join(folder, path)];
    mkdirSync(stats.isDirectory() ? to : dirname(to), { recursive: true });
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
    if (stats.isFile()) copyFileSync(from, to);
  }
  chmodSync(folder, 0o755);
  for (const [steps, stats] of walk(folder)) {
    const mode = stats.isDirectory() || stats.mode & 0o111 ? 0o755 : 0o644;
    if (!stats.isSymbolicLink()) chmodSync(join(folder, ...steps), mode);
  }
}

function archiveOf(paths: string[]): Buffer {
  const root = process.cwd();
  const scratch = mkdtempSync(join(tmpdir(), "heddle-files-"));
  const [folder, archive] = [join(scratch, "files"), join(scratch, "archive")];
  try {
    copyInto(folder, root, survey(root, paths));
    packFolder(folder, archive, { noMtime: true });
    return gzipSync(readFileSync(archive));
  } catch (error) {
    if (error instanceof HeddleError) throw error;
    throw new UsageError(`runtimeEnv.files cannot be read (${messageOf(error)}): its paths start from ${root}.`);
  } finally {
    removeTree(scratch);
  }
}

/** Undefined for one that is empty. */
export function packEnv({ env, packages, files }: ParsedEnv): PackedEnv | undefined {
  if ([env, packages, files].every((part) => Object.keys(part).length === 0)) return undefined;
  const archive = files.length > 0 ? archiveOf(files) : Buffer.alloc(0);
  return { header: writeHeader({ env, packages, archive }), packages: Object.keys(packages) };
}
