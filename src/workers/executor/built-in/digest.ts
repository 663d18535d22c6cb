// The built-in task that hashes, for the cache, what the core cannot read.
import { accessSync, constants, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, resolve } from "node:path";
import { fileIn, unchanged } from "../../../client/files/placing.js";
import { collect } from "../../../client/objects/reading.js";
import { hashOf } from "../../../loader/cache.js";
import { hashContents, hashFile } from "../../../loader/file-hash.js";
import type { CacheTerms } from "../../../protocol/cache.js";
import type { BlobContent, Content } from "../../../protocol/frames.js";
import type { InPlace } from "../../../protocol/values/files.js";
import { hashContent } from "../../../protocol/values/hash.js";
import type { Attempt } from "../attempt.js";
import { readBytesAt } from "../cached.js";

function isFile(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Of a program's binary, and of the node's files that its arguments name. */
export function hashProgram({ files = [], path = process.env.PATH ?? "" }: CacheTerms): string {
  const find = (name: string): string | undefined =>
    name.startsWith("/")
      ? [name].find((each) => isFile(each, constants.R_OK))
      : path
          .split(delimiter)
          .map((folder) => resolve(folder, name))
          .find((each) => isFile(each, constants.X_OK));
  return hashOf(files.map(find).map((found) => found && hashFile(found)));
}

async function hashBlob(path: string, { blob, refs, range }: BlobContent): Promise<string> {
  // The ids of its refs are in its bytes.
  if (refs.length > 0) return hashContent({ bytes: await readFile(path), refs });
  return range ? hashOf(await readBytesAt(path, ...range)) : hashOf([blob.file, hashContents(path, blob.size)]);
}

async function hashInput(attempt: Attempt, content: Content): Promise<string> {
  if (content.kind === "deferred")
    return hashInput(attempt, (await collect(attempt.scope, [content.id]))[0] as Content);
  if (content.kind === "blob") return attempt.withCached(content, hashBlob);
  const { file, bytes } = fileIn(content) ?? {};
  return hashOf([file, await unchanged(bytes as InPlace, () => hashFile((bytes as InPlace).path))]);
}

export async function digestInputs(attempt: Attempt): Promise<void> {
  const { assignment, spec } = attempt;
  const hashes: string[] = [];
  for (const input of assignment.inputs) hashes.push(await hashInput(attempt, input));
  attempt.send({ type: "digests", hashes, files: spec.cache ? hashProgram(spec.cache) : null });
}
