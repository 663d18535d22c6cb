// Reads values from the node's cache.
import { closeSync, openSync, read, readSync } from "node:fs";
import { promisify } from "node:util";
import { CrashError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/units.js";
import { ARRAY_HEAD, arrayAfter } from "../../protocol/values/large-arrays.js";
import { mapFile } from "./mapping.js";

/** A trip to another thread takes longer than reading this much. */
const READ_AT_ONCE = MIB;
const LONGEST_READ = 1024 * MIB;

const readLater = promisify(read);
const cutShort = (): Error => new CrashError("A cached copy became shorter while it was read.");

async function readRange(fd: number, start: number, length: number): Promise<Buffer> {
  const { bytes, unread } = mapFile(fd, start, length);
  for (let at = 0; at < unread;) {
    const count =
      unread - at <= READ_AT_ONCE
        ? readSync(fd, bytes, at, unread - at, start + at)
        : (await readLater(fd, bytes, at, Math.min(unread - at, LONGEST_READ), start + at)).bytesRead;
    if (count === 0) throw cutShort();
    at += count;
  }
  return bytes;
}

async function withFile<T>(path: string, use: (fd: number) => Promise<T>): Promise<T> {
  const fd = openSync(path, "r");
  try {
    return await use(fd);
  } finally {
    closeSync(fd);
  }
}

export function readSmallAt(path: string, start: number, size: number): Uint8Array {
  const [fd, bytes] = [openSync(path, "r"), Buffer.allocUnsafeSlow(size)];
  try {
    if (readSync(fd, bytes, 0, size, start) < size) throw cutShort();
    return bytes;
  } finally {
    closeSync(fd);
  }
}

export function readBytesAt(path: string, start: number, size: number): Promise<Uint8Array> {
  return withFile(path, (fd) => readRange(fd, start, size));
}

/** The typed array that a serialized value of `size` bytes is; undefined if it is anything else. */
export function readArrayAt(path: string, size: number): Promise<ArrayBufferView | undefined> {
  return withFile(path, async (fd) => {
    const View = size > ARRAY_HEAD && arrayAfter(await readRange(fd, 0, ARRAY_HEAD), size);
    return View ? new View((await readRange(fd, ARRAY_HEAD, size - ARRAY_HEAD)).buffer) : undefined;
  });
}
