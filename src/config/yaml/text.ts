// A YAML file's text. Files that differ only in how an editor saved them are equal.
import { UsageError } from "../../protocol/errors.js";
import { decodeText } from "../../protocol/text.js";
import { MIB } from "../../protocol/units.js";
import type { Bounds } from "./bounds.js";
import { Reporter } from "./reporter.js";

export function checkSize(size: number, { bytes, ifTooLarge }: Bounds): void {
  if (size > bytes) throw new UsageError(`The file is larger than ${bytes / MIB} MiB. ${ifTooLarge}`);
}

export function normalize(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

function refuseAt(text: string, character: string): never {
  const line = text.slice(0, text.indexOf(character)).split("\n").length;
  return new Reporter().refuse({ line }, "this is neither UTF-8 nor UTF-16 with a BOM. Save the file as UTF-8.");
}

export function readYamlText(bytes: Uint8Array, bounds: Bounds): string {
  checkSize(bytes.length, bounds);
  let text: string;
  try {
    text = normalize(decodeText(bytes));
  } catch {
    return refuseAt(normalize(decodeText(bytes, false)), "\uFFFD");
  }
  // YAML has no such character.
  return text.includes("\0") ? refuseAt(text, "\0") : text;
}
