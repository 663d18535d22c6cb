import { createHash } from "node:crypto";
import type { Millis } from "../../protocol/ids.js";
import { decodeTenantFile, MAX_TENANT_FILE_BYTES, parseTenantFile } from "./index.js";
import type { TenantFile } from "../../protocol/tenants.js";
import { loadFile } from "../user-file.js";

export interface LoadedTenantFile extends TenantFile {
  checksum: string;
  modified: Millis;
}

/** Throws `UsageError`, which starts with the file's name. */
export function loadTenantFile(path: string): LoadedTenantFile {
  return loadFile(path, "tenant file", MAX_TENANT_FILE_BYTES, ({ bytes, modified }) => {
    const text = decodeTenantFile(bytes);
    return { ...parseTenantFile(text), modified, checksum: createHash("sha256").update(text).digest("hex") };
  });
}
