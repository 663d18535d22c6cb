// Reads YuniKorn's queue files. Errors give the line and the queue; the caller adds the file's name.
import type { TenantFile } from "../../protocol/tenants.js";
import { MIB } from "../../protocol/units.js";
import type { Bounds } from "../yaml/bounds.js";
import { readDocument } from "../yaml/document.js";
import { checkSize, readYamlText, normalize } from "../yaml/text.js";
import { readPartitions } from "./partitions.js";
import { Place } from "./place.js";

export const MAX_TENANT_FILE_BYTES = 4 * MIB;

const BOUNDS: Bounds = {
  bytes: MAX_TENANT_FILE_BYTES,
  // A queue with a guarantee and a max takes about 70.
  lexemes: 1_000_000,
  values: 400_000,
  ifTooLarge: "Shorten it with anchors, or let placement rules create the queues.",
  ifTooMany: "Let placement rules create the queues.",
};

export function decodeTenantFile(bytes: Uint8Array): string {
  return readYamlText(bytes, BOUNDS);
}

export function parseTenantFile(text: string): TenantFile {
  checkSize(text.length, BOUNDS);
  const at = Place.file();
  const partitions = readPartitions(readDocument(normalize(text), BOUNDS, at), at);
  return { partitions, warnings: at.warnings() };
}
