// A runtime environment as a comment at the start of a bundle, which a node reads without running the code.
// It has two lengths, then the settings as JSON and the files as a gzipped tar archive, both in base64. It has no line
// break, so the source map still holds. Stored bundles rely on this form.
import { closeSync, openSync, readSync } from "node:fs";
import { parseRuntimeEnv } from "./options.js";
import type { ParsedEnv } from "./options.js";

const OPENING = /^\/\*heddle\.env (\d+) (\d+) /;
const LONGEST_OPENING = 48;

export interface Header extends Omit<ParsedEnv, "files"> {
  /** Empty if there are no files. */
  archive: Buffer;
}

export function writeHeader({ env, packages, archive }: Header): Buffer {
  const settings = Buffer.from(JSON.stringify({ env, packages })).toString("base64");
  const files = archive.toString("base64");
  return Buffer.from(`/*heddle.env ${settings.length} ${files.length} ${settings}${files}*/`);
}

/** Undefined for a bundle that has no environment. */
export function readHeader(bundle: string): Header | undefined {
  const fd = openSync(bundle, "r");
  const read = (from: number, length: number): string => {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.toString("latin1", 0, readSync(fd, bytes, 0, length, from));
  };
  try {
    const opening = OPENING.exec(read(0, LONGEST_OPENING));
    if (!opening) return undefined;
    const [start, settings, files] = [opening[0].length, Number(opening[1]), Number(opening[2])];
    const { env, packages } = parseRuntimeEnv(JSON.parse(Buffer.from(read(start, settings), "base64").toString()));
    return { env, packages, archive: Buffer.from(read(start + settings, files), "base64") };
  } finally {
    closeSync(fd);
  }
}
