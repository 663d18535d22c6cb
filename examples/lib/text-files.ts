// Finds and reads text in the driver, whose disk the nodes need not share.
import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "heddle";

const BLOCK_BYTES = 1 << 20;
const WHITESPACE = [" ", "\n", "\t"];
const block = Buffer.alloc(BLOCK_BYTES);

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;
const leaveOut = (path: string, error: unknown) => console.error(`Leaving out ${path} (${codeOf(error)}).`);

/** The files under `folder`, relative to it and sorted. Links are not followed. */
export function listFiles(folder: string): string[] {
  const walk = (relative: string): string[] => {
    try {
      return readdirSync(join(folder, relative), { withFileTypes: true }).flatMap((entry) => {
        const path = join(relative, entry.name);
        return entry.isDirectory() ? walk(path) : entry.isFile() ? [path] : [];
      });
    } catch (error) {
      if (relative === "") throw new UsageError(`Cannot read the folder ${folder} (${codeOf(error)}).`);
      leaveOut(join(folder, relative), error);
      return [];
    }
  };
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`There is no folder ${folder}: check the path.`);
  }
  return walk("").sort();
}

/** Undefined for a binary file, which is told by a zero byte, as git and grep do. */
function encodingOf(start: Buffer): string | undefined {
  if (start[0] === 0xff && start[1] === 0xfe) return "utf-16le";
  if (start[0] === 0xfe && start[1] === 0xff) return "utf-16be";
  return start.includes(0) ? undefined : "utf-8";
}

/** A file's text in pieces that end between words, so that its size does not matter. A binary file has none. */
export function* readText(path: string): Generator<string> {
  let file: number;
  try {
    file = openSync(path, "r");
  } catch (error) {
    return leaveOut(path, error);
  }
  try {
    const next = () => block.subarray(0, readSync(file, block));
    const start = next();
    const encoding = encodingOf(start);
    if (!encoding) return;
    const decoder = new TextDecoder(encoding);
    let text = decoder.decode(start, { stream: true });
    for (let bytes = next(); bytes.length > 0; bytes = next()) {
      const more = decoder.decode(bytes, { stream: true });
      const cut = Math.max(...WHITESPACE.map((space) => more.indexOf(space)));
      if (cut >= 0) yield text + more.slice(0, cut);
      text = cut >= 0 ? more.slice(cut) : text + more;
    }
    yield text + decoder.decode();
  } finally {
    closeSync(file);
  }
}
