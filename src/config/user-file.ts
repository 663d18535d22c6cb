import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { codeOf, HeddleError, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";

interface Contents {
  bytes: Buffer;
  modified: Millis;
}

/** It stops just past the limit, so that a huge or an endless file is refused quickly. */
function readBytes(path: string, limit: number): Contents {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(limit + 1);
    let length = 0;
    for (let read = 1; read > 0 && length < bytes.length; length += read)
      read = readSync(file, bytes, length, bytes.length - length, null);
    return { bytes: bytes.subarray(0, length), modified: fstatSync(file).mtimeMs };
  } finally {
    closeSync(file);
  }
}

/** Throws `UsageError`, which names the file. `parse` must refuse more bytes than `limit`. */
export function loadFile<Parsed>(path: string, kind: string, limit: number, parse: (read: Contents) => Parsed): Parsed {
  try {
    return parse(readBytes(path, limit));
  } catch (error) {
    if (error instanceof HeddleError) throw new UsageError(`${path}: ${error.message}`);
    if (!codeOf(error)) throw error;
    throw new UsageError(`Cannot read the ${kind} ${path} (${String(codeOf(error))}): check the path.`);
  }
}
