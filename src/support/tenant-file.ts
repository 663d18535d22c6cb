import { createHash } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { codeOf, HeddleError, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { parseTenantFile } from "../protocol/tenant-file/index.js";
import { decodeTenantFile, MAX_TENANT_FILE_BYTES } from "../protocol/tenant-file/text.js";
import type { TenantFile } from "../protocol/tenants.js";

export interface LoadedTenantFile extends TenantFile {
  checksum: string;
  modified: Millis;
}

/** It stops just past the limit, so that a huge or an endless file is refused quickly. */
function readBytes(path: string): { bytes: Buffer; modified: Millis } {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(MAX_TENANT_FILE_BYTES + 1);
    let length = 0;
    for (let read = 1; read > 0 && length < bytes.length; length += read)
      read = readSync(file, bytes, length, bytes.length - length, null);
    return { bytes: bytes.subarray(0, length), modified: fstatSync(file).mtimeMs };
  } finally {
    closeSync(file);
  }
}

/** Throws `UsageError`, which starts with the file's name. */
export function loadTenantFile(path: string): LoadedTenantFile {
  try {
    const { bytes, modified } = readBytes(path);
    const text = decodeTenantFile(bytes);
    return { ...parseTenantFile(text), modified, checksum: createHash("sha256").update(text).digest("hex") };
  } catch (error) {
    if (error instanceof HeddleError) throw new UsageError(`${path}: ${error.message}`);
    if (!codeOf(error)) throw error;
    throw new UsageError(`Cannot read the tenant file ${path} (${String(codeOf(error))}): check the path.`);
  }
}
