// Reads YuniKorn's queue files. Errors give the line and the queue; the caller adds the file's name.
import type { TenantFile } from "../tenants.js";
import { readDocument } from "./document.js";
import { readPartitions } from "./partitions.js";
import { Place } from "./place.js";
import { checkSize, normalize } from "./text.js";

export { decodeTenantFile, MAX_TENANT_FILE_BYTES } from "./text.js";

export function parseTenantFile(text: string): TenantFile {
  checkSize(text.length);
  const at = Place.file();
  const partitions = readPartitions(readDocument(normalize(text), at), at);
  return { partitions, warnings: at.warnings() };
}
