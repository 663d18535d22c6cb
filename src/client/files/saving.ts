// From an object to a path of the user's, where something may be already.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { HeddleError, messageOf, UsageError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { removeTree } from "../../support/files.js";
import { fetchValues } from "../objects/reading.js";
import type { Scope } from "../objects/scope.js";
import { asFile, placeAt } from "./placing.js";

/** Why it cannot go to the path, if so. A rename would put a plain file in the place of a pipe or a device. */
function obstacleAt(path: string, isFolder: boolean): string | undefined {
  const there = statSync(resolve(path), { throwIfNoEntry: false });
  if (there && !there.isFile() && !there.isDirectory()) return "it is a pipe or a device. Save to a plain file";
  if (isFolder) return there?.isFile() ? "it is a file, and the object is a folder. Choose another path" : undefined;
  const namesFolder = there?.isDirectory() || path.endsWith("/");
  return namesFolder ? "that names a folder, and the object is a file. Add the file's name" : undefined;
}

/** A private file stays private. Only the run bits are the object's. */
function replace(source: string, target: string): void {
  const [made, there] = [lstatSync(source), lstatSync(target, { throwIfNoEntry: false })];
  if (made.isFile() && there?.isFile())
    chmodSync(source, (there.mode & 0o666) | (made.mode & 0o100 ? (there.mode & 0o444) >> 2 : 0));
  renameSync(source, target);
}

/** A link in the way is replaced, never followed. */
function mergeInto(from: string, into: string): void {
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(into, entry.name)];
    const there = lstatSync(target, { throwIfNoEntry: false });
    if (entry.isDirectory() && there?.isSymbolicLink()) rmSync(target);
    if (entry.isDirectory() && there?.isDirectory()) mergeInto(source, target);
    else replace(source, target);
  }
}

export async function saveHere(
  scope: Scope,
  id: ObjectId,
  given: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  // Before the wait, in which the working directory may change.
  const named = join(resolve(given), given.endsWith("/") ? "/" : "");
  const [value] = await fetchValues(scope, [id], signal, { files: "unplaced" });
  const content = asFile(value, "What save() is given");
  const isFolder = content.file.form === "directory";
  let beside: string | undefined;
  try {
    const obstacle = obstacleAt(named, isFolder);
    if (obstacle) throw new UsageError(`Cannot save to ${named}: ${obstacle}.`);
    const path = existsSync(named) ? realpathSync(named) : resolve(named);
    mkdirSync(dirname(path), { recursive: true });
    beside = mkdtempSync(join(dirname(path), ".heddle-"));
    const partial = join(beside, "partial");
    await placeAt(scope.runtime, content, partial, { signal });
    if (isFolder && existsSync(path)) mergeInto(partial, path);
    else replace(partial, path);
  } catch (error) {
    if (error instanceof HeddleError || signal?.aborted) throw error;
    throw new UsageError(`Cannot save to ${named} (${messageOf(error)}): choose another path, or make room.`);
  } finally {
    if (beside) removeTree(beside);
  }
}
