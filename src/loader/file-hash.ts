// Knows a file by its content, without reading a large one twice.
import { readFileSync, type Stats, statSync } from "node:fs";
import { INLINE_LIMIT } from "../protocol/limits.js";
import { MIB } from "../protocol/units.js";
import { piecesNow } from "../support/files.js";
import { hashOf, readCached, writeCached } from "./cache.js";

export const signatureOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino} ${size} ${mtimeMs} ${ctimeMs}`;

/** Whether any later change will show in its signature. One within the same tick of its file system's clock would not. */
export function isAtRest({ ctimeMs }: Stats): boolean {
  return Date.now() - ctimeMs > (ctimeMs % 1000 === 0 ? 2000 : 20);
}

export function hashContents(path: string, size: number): string {
  return hashOf(size <= MIB ? readFileSync(path) : Array.from(piecesNow(path), hashOf));
}

const keyOf = (path: string, stats: Stats): string => hashOf(["file 1", path, signatureOf(stats)]);

/** Undefined if it would have to be read. */
export function knownHash(path: string, stats: Stats): string | undefined {
  return readCached<string>(keyOf(path, stats));
}

export function hashFile(path: string, stats = statSync(path)): string {
  if (stats.size <= INLINE_LIMIT) return hashContents(path, stats.size);
  const known = knownHash(path, stats);
  if (known) return known;
  const isLasting = isAtRest(stats);
  const hash = hashContents(path, stats.size);
  return isLasting && signatureOf(statSync(path)) === signatureOf(stats) ? writeCached(keyOf(path, stats), hash) : hash;
}
