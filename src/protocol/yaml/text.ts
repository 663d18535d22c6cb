// From bytes to text, so that files that differ only in how an editor saved them are equal.
import { encodingOf } from "../encoding.js";
import { UsageError } from "../errors.js";
import { MIB } from "../units.js";
import type { Bounds } from "./bounds.js";
import { Reporter } from "./reporter.js";

export function checkSize(size: number, { bytes, ifTooLarge }: Bounds): void {
  if (size > bytes) throw new UsageError(`The file is larger than ${bytes / MIB} MiB. ${ifTooLarge}`);
}

export function normalize(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

function refuseAt(text: string, offset: number): never {
  const line = text.slice(0, offset).split("\n").length;
  return new Reporter().refuse({ line }, "this is neither UTF-8 nor UTF-16 with a BOM. Save the file as UTF-8.");
}

export function decodeText(bytes: Uint8Array, bounds: Bounds): string {
  checkSize(bytes.length, bounds);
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
