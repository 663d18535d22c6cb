// From objects to files and folders on this machine.
import { chmodSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { signatureOf } from "../../loader/file-hash.js";
import { ObjectLostError, RejectedError } from "../../protocol/errors.js";
import {
  type FileInfo,
  type InPlace,
  isInPlace,
  type LocalFile,
  safeFileName,
  unpackInPlace,
  unpackSmallFile,
} from "../../protocol/values/files.js";
import type { BlobContent, Content } from "../../protocol/frames.js";
import { bytesOf } from "../../protocol/values/json.js";
import { clip, show } from "../../protocol/units.js";
import { CLONE } from "../../support/files.js";
import type { FileSource, Runtime } from "../runtime.js";
import { unpackFolder } from "./archive.js";
import { sourceOfFile, sourceOfFolder } from "./storing.js";

/** What readers have been given, so that one that is handed on is known for a file and not taken for its path. */
const received = new WeakMap<object, FileInfo>();

/** A content that is a file, a folder or a program's large output. */
export class FileContent {
  constructor(
    readonly file: FileInfo,
    readonly bytes: Uint8Array | BlobContent | InPlace,
  ) {}
}

export interface Placing {
  /** The reader will not change it, so it may be the cached copy itself. */
  mayShare?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export function fileIn(content: Content): FileContent | undefined {
  if (content.kind === "blob") return content.blob.file && new FileContent(content.blob.file, content);
  if (content.kind !== "inline") return undefined;
  if (isInPlace(content.bytes)) return new FileContent(...unpackInPlace(content.bytes));
  const small = unpackSmallFile(content.bytes);
  return small && new FileContent(small.file, small.content);
}

export function markReceived(local: LocalFile, file: FileInfo): LocalFile {
  received.set(local, file);
  return local;
}

function receivedAs(value: unknown): FileInfo | undefined {
  return typeof value === "object" && value !== null ? received.get(value) : undefined;
}

/** What to store for a value that is a file or a folder which this process was given. */
export function sourceIfReceived(runtime: Runtime, value: unknown): FileSource | undefined {
  const form = receivedAs(value)?.form;
  if (!form) return undefined;
  const { path } = value as LocalFile;
  return form === "directory" ? sourceOfFolder(runtime, path) : sourceOfFile(path);
}

/** For a value that was read with its files unplaced. Text and bytes stand for a file that holds them. */
export function asFile(value: unknown, what: string): FileContent {
  if (value instanceof FileContent) return value;
  const bytes = typeof value === "string" ? Buffer.from(value) : bytesOf(value);
  if (bytes) return new FileContent({ form: "file", name: "file", isExecutable: false }, bytes);
  throw new RejectedError(`${what} must be a file, a folder, text or bytes, not ${clip(show(value), 80)}.`);
}

/** What `read` gives, unless the file is no longer the one that `files` has found. */
export async function unchanged<T>({ path, stamp }: InPlace, read: () => T | Promise<T>): Promise<T> {
  const check = (): void => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats && signatureOf(stats) === stamp) return;
    throw new ObjectLostError(
      `${path} was changed or removed after files() had found it. Leave it alone while the program runs.`,
    );
  };
  check();
  const result = await read();
  check();
  return result;
}

/** Makes `path`, which must not exist, and gives its size. */
export async function placeAt(
  runtime: Runtime,
  { file, bytes }: FileContent,
  path: string,
  { mayShare = false, signal }: Placing,
): Promise<number> {
  const isFolder = file.form === "directory";
  const target = isFolder ? join(runtime.scratch(), "archive") : path;
  if (bytes instanceof Uint8Array) writeFileSync(target, bytes);
  else if ("stamp" in bytes)
    await unchanged(bytes, () => copyFile(bytes.path, target, CLONE).then(() => chmodSync(target, 0o644)));
  else await runtime.download(bytes, target, mayShare || isFolder, signal);
  if (!isFolder) {
    const { mode, size } = statSync(path);
    const plain = mode & 0o666;
    chmodSync(path, file.isExecutable ? plain | ((mode & 0o444) >> 2) : plain);
    return size;
  }
  try {
    mkdirSync(path);
    return unpackFolder(target, path);
  } finally {
    rmSync(dirname(target), { recursive: true, force: true });
  }
}

/** The reader's own copy, which goes when its attempt or its job ends. */
export async function receive(runtime: Runtime, content: FileContent, placing: Placing): Promise<LocalFile> {
  const path = join(runtime.scratch(), safeFileName(content.file.name));
  return markReceived({ path, size: await placeAt(runtime, content, path, placing) }, content.file);
}
