// From files and folders on this machine to objects.
import { accessSync, constants, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { codeOf, messageOf, UsageError } from "../../protocol/errors.js";
import { type LocalFile, LONGEST_FILE_HEAD, packSmallFile, safeFileName } from "../../protocol/values/files.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import { show } from "../../protocol/units.js";
import type { Ref } from "../objects/ref.js";
import type { FileSource, Runtime } from "../runtime.js";
import type { Scope } from "../objects/scope.js";
import { packFolder } from "./archive.js";

const RUN_BITS = 0o111;

function explain<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(codeOf(error) as string)) throw error;
    throw new UsageError(`${show(path)} cannot be read (${messageOf(error)}): check the path.`);
  }
}

export function sourceOfFile(path: string, isSpare = false): FileSource {
  const stats = explain(path, () => (accessSync(path, constants.R_OK), statSync(path)));
  if (!stats.isFile())
    throw new UsageError(
      `${show(path)} is ${stats.isDirectory() ? "a folder: use directory()" : "not a plain file: copy it into one"}.`,
    );
  return {
    path,
    file: { form: "file", name: safeFileName(basename(path)), isExecutable: (stats.mode & RUN_BITS) !== 0 },
    isSpare,
  };
}

export function sourceOfFolder(runtime: Runtime, folder: string): FileSource {
  if (!explain(folder, () => statSync(folder)).isDirectory())
    throw new UsageError(`${show(folder)} is not a folder: use file().`);
  const path = join(runtime.scratch(), "archive");
  try {
    explain(folder, () => packFolder(folder, path));
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
  return {
    path,
    file: { form: "directory", name: safeFileName(basename(resolve(folder))), isExecutable: false },
    isSpare: true,
  };
}

/** The value's bytes, if it has at most `limit` of them. */
export function readIfSmall({ path, file, isSpare }: FileSource, limit: number): Uint8Array | undefined {
  if (statSync(path).size + LONGEST_FILE_HEAD > limit) return undefined;
  const bytes = packSmallFile(file, readFileSync(path));
  if (bytes.length > limit) return undefined;
  if (isSpare) rmSync(path);
  return bytes;
}

export function storeFile(scope: Scope, source: FileSource): Ref<LocalFile> {
  const { runtime } = scope;
  const id = runtime.mint();
  scope.refHashes?.noteFile(id, source);
  const bytes = readIfSmall(source, INLINE_LIMIT);
  if (bytes) runtime.send({ type: "put", id, value: { kind: "inline", bytes, refs: [] } });
  else runtime.uploadFile(id, source);
  return scope.adopt(id, "made");
}
