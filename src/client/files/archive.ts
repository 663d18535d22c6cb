// Folders as tar archives: files, folders, run bits, and links that stay inside.
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, type Stats, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Tar from "tar";
import { messageOf, RejectedError, UsageError } from "../../protocol/errors.js";
import { stepsOf } from "../../protocol/values/files.js";
import { KIB, MIB, show } from "../../protocol/units.js";

/** Most programs never need it. */
function tar(): typeof Tar {
  return createRequire(import.meta.url)("#vendor/tar.cjs") as typeof Tar;
}

/** Keeps tar from writing files with several names as links to each other. */
class Forgetful<Key, Item> extends Map<Key, Item> {
  override set(): this {
    return this;
  }
}

/**
 * A link may first climb, as far as the top, and then only descend. Every link on its way does the same, so none leads
 * out. `steps` is its own place.
 */
function checkLink(steps: string[], target: string): void {
  const parts = target.split("/").filter((part) => part !== "" && part !== ".");
  const climbs = parts.lastIndexOf("..") + 1;
  if (!target.startsWith("/") && climbs < steps.length && parts.slice(0, climbs).every((part) => part === "..")) return;
  throw new RejectedError(
    `The link ${show(steps.join("/"))} to ${show(target)} may lead outside its folder: make it a plain relative link, or a copy.`,
  );
}

/** All that is below a folder, each parent before its children, in a fixed order. Links are not followed. */
export function* walk(folder: string, above: string[] = []): Generator<[steps: string[], stats: Stats]> {
  for (const name of readdirSync(join(folder, ...above)).sort()) {
    const steps = [...above, name];
    const stats = lstatSync(join(folder, ...steps));
    yield [steps, stats];
    if (stats.isDirectory()) yield* walk(folder, steps);
  }
}

export function packFolder(folder: string, archive: string, { gzip = false } = {}): void {
  const paths = Array.from(walk(folder), ([steps, stats]) => {
    if (stats.isSymbolicLink()) checkLink(steps, readlinkSync(join(folder, ...steps)));
    else if (!stats.isFile() && !stats.isDirectory())
      throw new RejectedError(`${show(steps.join("/"))} is neither a file, a folder nor a link: leave it out.`);
    // To tar, a leading "@" names another archive.
    return `./${steps.join("/")}`;
  });
  // The folder itself may be reached by a link, which tar would store in its place.
  const cwd = realpathSync(folder);
  const options = { cwd, file: archive, strict: true, portable: true, noDirRecurse: true, maxReadSize: MIB };
  // The top is there so that an empty folder has an entry too.
  tar().create({ ...options, gzip: gzip && { level: 1 }, sync: true, linkCache: new Forgetful() }, [".", ...paths]);
}

/** Fills an empty folder, and gives the size of its files. Nothing is written outside it, whatever the archive says. */
export function unpackFolder(archive: string, folder: string): number {
  const links: [steps: string[], target: string][] = [];
  let refusal: unknown;
  let size = 0;
  const admit = ({ path, type, linkpath = "", size: length }: Tar.ReadEntry): boolean => {
    const steps = stepsOf(path);
    if (!steps) throw new RejectedError(`The archive's entry ${show(path)} leads outside its folder.`);
    if (type === "SymbolicLink") {
      checkLink(steps, linkpath);
      links.push([steps, linkpath]);
      return false;
    }
    if (type !== "File" && type !== "Directory")
      throw new RejectedError(`The archive's entry ${show(path)} is a ${type}, which a folder cannot hold.`);
    size += length;
    return steps.length > 0;
  };
  const filter = (_: string, entry: unknown): boolean => {
    try {
      return !refusal && admit(entry as Tar.ReadEntry);
    } catch (error) {
      refusal = error;
      return false;
    }
  };
  tar().extract({
    file: archive,
    cwd: folder,
    sync: true,
    strict: true,
    preserveOwner: false,
    maxReadSize: MIB,
    filter,
  });
  if (refusal) throw refusal as Error;
  // Links come last, so that nothing is written through one.
  const root = realpathSync(folder);
  for (const [steps, target] of links) {
    const parent = join(root, ...steps.slice(0, -1));
    if (!existsSync(parent) || realpathSync(parent) !== parent)
      throw new RejectedError(`The archive's link ${show(steps.join("/"))} is not in one of its folders.`);
    symlinkSync(target, join(root, ...steps));
  }
  return size;
}

/** Unlike `unpackFolder` it does not block, takes gzip, and leaves alone the files that the folder has already. */
export async function extractArchive(archive: string, folder: string): Promise<void> {
  await tar().extract({ file: archive, cwd: folder, strict: true, preserveOwner: false, keep: true, noMtime: true });
}

/** Refuses what is no tar archive, or has a path that leads outside. `count` is given the size of each entry. */
export function checkArchive(archive: string, name: string, count: (size: number) => void): void {
  const onReadEntry = ({ path, type, linkpath = "", size }: Tar.ReadEntry): void => {
    const steps = stepsOf(path);
    if (!steps) throw new RejectedError(`its entry ${show(path)} leads outside its folder`);
    if (type === "SymbolicLink") checkLink(steps, linkpath);
    count(size);
  };
  try {
    tar().list({ file: archive, sync: true, strict: true, maxReadSize: 64 * KIB, onReadEntry });
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const cause = messageOf(error).replace(/\.$/, "");
    throw new UsageError(`${name} cannot be unpacked (${cause}): make it a .tar or a .tar.gz of relative paths.`);
  }
}
