// Small tools for files. They read those of any size in little memory.
import {
  chmodSync,
  closeSync,
  constants,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
} from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../protocol/errors.js";
import { MIB } from "../protocol/units.js";

/** Of the bytes from `start` up to `end`. Each piece is overwritten by the next. */
export async function* piecesOf(path: string, start = 0, end = Infinity): AsyncGenerator<Buffer> {
  const file = await open(path);
  const buffer = Buffer.allocUnsafeSlow(Math.min(MIB, end - start));
  try {
    for (let at = start; at < end;) {
      const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, end - at), at);
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** Each piece is overwritten by the next. */
export function* piecesNow(path: string): Generator<Buffer> {
  const fd = openSync(path, "r");
  const buffer = Buffer.allocUnsafeSlow(MIB);
  try {
    for (let read = readSync(fd, buffer); read > 0; read = readSync(fd, buffer)) yield buffer.subarray(0, read);
  } finally {
    closeSync(fd);
  }
}

/** At most the last `bytes`, and none before `start`. Empty if the file cannot be read, as when it has been removed. */
export function readEnd(path: string, bytes: number, start = 0): Buffer {
  let fd: number | undefined;
  try {
    const { size } = statSync(path);
    const end = Buffer.allocUnsafe(Math.min(size - start, bytes));
    fd = openSync(path, "r");
    return end.subarray(0, readSync(fd, end, 0, end.length, size - end.length));
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** A file of /proc or /sys. Empty if the system has no such file, or its process has gone. */
export function readSystemFile(...path: string[]): string {
  try {
    return readFileSync(join(...path), "latin1");
  } catch {
    return "";
  }
}

/** It shares blocks until they are written to, where the file system can. */
export const CLONE = constants.COPYFILE_FICLONE;

/** A failure of this machine's disk. */
export function isDiskError(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG", "EROFS", "EACCES", "ENOENT", "EIO"].includes(codeOf(error) as string);
}

/** What changes when a file is written to or replaced. Undefined if it is gone. */
export function stampOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
}

/** Also removes folders that their owner has made read-only. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    if (codeOf(error) !== "EACCES") throw error;
    unlock(path);
    rmSync(path, { recursive: true, force: true });
  }
}

function unlock(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) unlock(join(folder, entry.name));
}
