// From bytes to text, so that files that differ only in how an editor saved them are equal.
import { encodingOf } from "../encoding.js";
import { UsageError } from "../errors.js";
import { MIB } from "../units.js";
import { Place } from "./place.js";

export const MAX_TENANT_FILE_BYTES = 4 * MIB;

export function checkSize(size: number): void {
  if (size <= MAX_TENANT_FILE_BYTES) return;
  throw new UsageError(
    `The file is larger than ${MAX_TENANT_FILE_BYTES / MIB} MiB. Shorten it with anchors, or let placement rules create the queues.`,
  );
}

export function normalize(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

function refuseAt(text: string, offset: number): never {
  const line = text.slice(0, offset).split("\n").length;
  return Place.file().refuse({ line }, "this is neither UTF-8 nor UTF-16 with a BOM. Save the file as UTF-8.");
}

export function decodeTenantFile(bytes: Uint8Array): string {
  checkSize(bytes.length);
  const encoding = encodingOf(bytes);
  let text: string;
  try {
    text = normalize(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    const damaged = normalize(new TextDecoder(encoding).decode(bytes));
    return refuseAt(damaged, damaged.indexOf("\uFFFD"));
  }
  // UTF-16 without a BOM passes for UTF-8, with a zero beside every letter.
  return text.includes("\0") ? refuseAt(text, text.indexOf("\0")) : text;
}
