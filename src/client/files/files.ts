// The SDK's functions on files and folders.
import { resolve } from "node:path";
import { checkKeys, expect, parseFlag } from "../../protocol/checks.js";
import { isS3, type LocalFile, type LocalFolder, parseInnerPath, parseS3 } from "../../protocol/values/files.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { TaskOptions } from "../../protocol/options.js";
import { parseSize, type Size } from "../../protocol/units.js";
import { currentScope } from "../context.js";
import { deadline, WORK_GOES_ON } from "../deadline.js";
import { get, type GetOptions } from "../objects/objects.js";
import type { Ref } from "../objects/ref.js";
import { callFileTask, parseInput, parseInputs, parseLocation } from "./built-in.js";
import { saveHere } from "./saving.js";
import { sourceOfFile, sourceOfFolder, storeFile } from "./storing.js";

/** What may stand for a file: a ref of one, of text or of bytes, or those themselves. */
export type FileInput = Ref<LocalFile | string | Uint8Array> | LocalFile | string | Uint8Array;

/** A file in a folder. */
export interface Entry {
  /** Its path in the folder, with slashes. */
  name: string;
  /** In bytes. */
  size: number;
  /** The file, as an object of its own. */
  ref: Ref<LocalFile>;
}

/** A ref to a file of any size, here or at an `s3://` address. A task receives it as `{ path, size }`. `options` are those of the task that reads an address. */
export function file(path: string | URL, options: TaskOptions = {}): Ref<LocalFile> {
  const scope = currentScope("file()");
  const text = parseLocation(path, "file()");
  if (!isS3(text)) return storeFile(scope, sourceOfFile(resolve(text)));
  parseS3(text, "The address given to file()");
  return callFileTask(scope, "download", [text, "file"], options);
}

/** A ref to a folder with all that is in it, here or under an `s3://` prefix. A task receives it as `{ path, size }`. */
export function directory(path: string | URL, options: TaskOptions = {}): Ref<LocalFolder> {
  const scope = currentScope("directory()");
  const text = parseLocation(path, "directory()");
  if (!isS3(text)) return storeFile(scope, sourceOfFolder(scope.runtime, resolve(text)));
  parseS3(text, "The address given to directory()", true);
  return callFileTask(scope, "download", [text, "directory"], options);
}

/** A ref to one file with the bytes of all the parts, in order. */
export function concat(parts: Iterable<FileInput>, options: TaskOptions = {}): Ref<LocalFile> {
  const scope = currentScope("concat()");
  expect(
    parts,
    typeof parts === "object" && typeof parts?.[Symbol.iterator] === "function",
    "What concat() is given",
    "an array",
  );
  return callFileTask(
    scope,
    "concat",
    Array.from(parts, (part, index) => parseInput(scope, part, `Part ${index} of concat()`)),
    options,
  );
}

/** A ref to a folder that has each object at its path. */
export function folder(contents: Record<string, FileInput>, options: TaskOptions = {}): Ref<LocalFolder> {
  const scope = currentScope("folder()");
  const [paths, values] = parseInputs(scope, contents, "The contents of folder()");
  return callFileTask(scope, "folder", [paths, ...values], options);
}

/** A ref to the file or the folder at a path in a folder. */
export function pick(from: Ref<LocalFolder>, path: string, options: TaskOptions = {}): Ref<LocalFile> {
  const scope = currentScope("pick()");
  scope.idsOf([from], "pick()");
  return callFileTask(scope, "pick", [from, parseInnerPath(path, "The path given to pick()")], options);
}

/** The files of a folder, those in its subfolders too, by name. A node splits it, and nothing is fetched here. */
export async function entries(from: Ref<LocalFolder>, options: TaskOptions = {}): Promise<Entry[]> {
  const scope = currentScope("entries()");
  scope.idsOf([from], "entries()");
  using listing = callFileTask<Entry[]>(scope, "entries", [from], options);
  return await get(listing);
}

/** The options of `split`, beside those of its task. */
export interface SplitOptions extends TaskOptions {
  /** A part ends at the first line end from this size on. Default 64 MiB. */
  size?: Size;
  /** Each part begins with the file's header, and none ends inside quotes. Default false. */
  csv?: boolean;
}

/** A text file's parts, each of whole lines. A node splits it, and nothing is fetched here. */
export async function split(
  whole: Ref<LocalFile>,
  { size = "64Mi", csv = false, ...options }: SplitOptions = {},
): Promise<Ref<LocalFile>[]> {
  const scope = currentScope("split()");
  const of = (option: string): string => `The option "${option}" of split()`;
  scope.idsOf([whole], "split()");
  const bytes = parseSize(size, of("size"));
  using parts = callFileTask<Ref<LocalFile>[]>(
    scope,
    "split",
    [whole, expect(bytes, bytes > 0, of("size"), "above 0"), parseFlag(csv, of("csv"))],
    options,
  );
  return await get(parts);
}

/**
 * Writes a file, a folder, text or bytes to a path here or to an `s3://` address. A file there is replaced whole or not
 * at all; a folder there keeps the files that are not replaced.
 */
export async function save(
  ref: Ref<LocalFile | string | Uint8Array>,
  path: string | URL,
  options: GetOptions = {},
): Promise<void> {
  const scope = currentScope("save()").scopeOf(ref);
  checkKeys(options, ["timeout", "signal"], "save()");
  const ids = scope.idsOf([ref], "save()");
  const text = parseLocation(path, "save()");
  if (isS3(text)) {
    parseS3(text, "The address given to save()", true);
    using done = callFileTask(scope, "upload", [ref, text], {});
    return void (await get(done, options));
  }
  const [signal, done] = deadline(options, "save()", WORK_GOES_ON);
  scope.keep(ids);
  try {
    await scope.runtime.waiting(saveHere(scope, ids[0] as ObjectId, text, signal));
  } finally {
    scope.letGo(ids);
    done?.();
  }
}
