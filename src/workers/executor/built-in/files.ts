// The built-in tasks that join and take apart files and folders.
import { existsSync, mkdirSync, readdirSync, realpathSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { walk } from "../../../client/files/archive.js";
import type { Entry } from "../../../client/files/files.js";
import { asFile, FileContent, placeAt, type Placing } from "../../../client/files/placing.js";
import { sourceOfFile, sourceOfFolder, storeFile } from "../../../client/files/storing.js";
import { RejectedError } from "../../../protocol/errors.js";
import { parseInnerPath, safeFileName } from "../../../protocol/values/files.js";
import { clip, show } from "../../../protocol/units.js";
import { piecesOf } from "../../../support/files.js";
import type { Attempt } from "../attempt.js";
import { MadeFile } from "../outputs.js";

/** Puts each input at its path below `root`. */
export async function placeInputs(
  attempt: Attempt,
  root: string,
  paths: string[],
  values: unknown[],
  placing: Placing = {},
): Promise<void> {
  for (const [index, given] of paths.entries()) {
    const path = join(root, parseInnerPath(given, "An input's path"));
    mkdirSync(dirname(path), { recursive: true });
    await placeAt(attempt, asFile(values[index], `The input ${show(given)}`), path, placing);
  }
}

/** Where a path below `root` really is, or undefined if it is not there. A link may not lead it outside. */
export function resolveInside(root: string, path: string): string | undefined {
  const named = join(root, parseInnerPath(path, "An output's path"));
  if (!existsSync(named)) return undefined;
  const real = realpathSync(named);
  if (`${real}${sep}`.startsWith(realpathSync(root) + sep)) return real;
  throw new RejectedError(`${show(path)} is a link that leads outside its folder: make it a copy.`);
}

export function describeContents(folder: string): string {
  return clip(readdirSync(folder).sort().join(", "), 300) || "nothing";
}

/** The file or the folder at `real`, under the last name in `path`. Unless it `isSpare`, it is copied. */
export function made(attempt: Attempt, real: string, path: string, isSpare = true): MadeFile {
  const source = statSync(real).isDirectory() ? sourceOfFolder(attempt, real) : sourceOfFile(real, isSpare);
  return new MadeFile({ ...source, file: { ...source.file, name: safeFileName(basename(path)) } });
}

/** An input that is only read. */
export async function borrow(attempt: Attempt, content: FileContent): Promise<string> {
  const path = join(attempt.scratch(), "input");
  await placeAt(attempt, content, path, { mayShare: true });
  return path;
}

export function asPlainFile(value: unknown, what: string): FileContent {
  const content = asFile(value, what);
  if (content.file.form === "directory") throw new RejectedError(`${what} is a folder: pick() a file out of it.`);
  return content;
}

function unpacked(attempt: Attempt, value: unknown, call: string): Promise<string> {
  if (value instanceof FileContent && value.file.form === "directory") return borrow(attempt, value);
  throw new RejectedError(`${call} takes the ref of a folder: make one with directory() or folder().`);
}

export async function concatenate(attempt: Attempt, ...parts: unknown[]): Promise<MadeFile> {
  const contents = parts.map((part, index) => asPlainFile(part, `Part ${index} of concat()`));
  const path = join(attempt.scratch(), "joined");
  const joined = await open(path, "w");
  try {
    for (const content of contents) {
      if (content.bytes instanceof Uint8Array) await joined.writeFile(content.bytes);
      else for await (const piece of piecesOf(await borrow(attempt, content))) await joined.writeFile(piece);
    }
  } finally {
    await joined.close();
  }
  return made(attempt, path, contents[0]?.file.name ?? "file");
}

export async function makeFolder(attempt: Attempt, paths: string[], ...values: unknown[]): Promise<MadeFile> {
  const root = attempt.scratch();
  await placeInputs(attempt, root, paths, values, { mayShare: true });
  return made(attempt, root, "folder");
}

export async function pickPath(attempt: Attempt, folder: unknown, path: string): Promise<MadeFile> {
  const root = await unpacked(attempt, folder, "pick()");
  const real = resolveInside(root, path);
  if (real) return made(attempt, real, path);
  throw new RejectedError(`The folder has no ${show(path)}. It has ${describeContents(root)}.`);
}

export async function listEntries(attempt: Attempt, folder: unknown): Promise<Entry[]> {
  const root = await unpacked(attempt, folder, "entries()");
  attempt.doneReading();
  return [...walk(root)].flatMap(([steps]) => {
    const path = join(root, ...steps);
    const stats = existsSync(path) ? statSync(path) : undefined;
    return stats?.isFile()
      ? { name: steps.join("/"), size: stats.size, ref: storeFile(attempt.scope, sourceOfFile(path)) }
      : [];
  });
}
