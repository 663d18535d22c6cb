// Finds files by a pattern, here or in S3.
import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { hashOf } from "../../loader/cache.js";
import { isAtRest, knownHash, signatureOf } from "../../loader/file-hash.js";
import { UsageError } from "../../protocol/errors.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { TaskOptions } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import { isS3, type LocalFile, packInPlace, parseS3 } from "../../protocol/values/files.js";
import { currentScope } from "../context.js";
import { get } from "../objects/objects.js";
import type { Ref } from "../objects/ref.js";
import type { Scope } from "../objects/scope.js";
import { store } from "../objects/writing.js";
import { callFileTask, parseLocation } from "./built-in.js";
import { file } from "./files.js";
import { sourceOfFile } from "./storing.js";

/** A file's ref, with the path or the address at which it was found. */
export type FileRef = Ref<LocalFile> & { readonly path: string };

async function findInS3(scope: Scope, pattern: string): Promise<string[]> {
  const { default: picomatch } = await import("picomatch");
  const [bucket, key] = parseS3(pattern, "The pattern given to files()");
  const { base, isGlob } = picomatch.scan(key, { unescape: true });
  const prefix = isGlob && base ? `${base}/` : base;
  using listing = callFileTask<string[]>(scope, "list", [`s3://${bucket}/${prefix}`], {});
  const keys = (await get(listing)).map((rest) => prefix + rest);
  const isMatch = picomatch(key);
  return keys.filter((each) => !each.endsWith("/") && isMatch(each)).map((each) => `s3://${bucket}/${each}`);
}

async function findHere(pattern: string): Promise<string[]> {
  const [{ glob }, { default: picomatch }] = await Promise.all([import("tinyglobby"), import("picomatch")]);
  const { base } = picomatch.scan(pattern, { unescape: true });
  if (!existsSync(resolve(base)))
    throw new UsageError(`files() finds no ${show(resolve(base))}: check the pattern ${show(pattern)}.`);
  if (base === pattern && statSync(base).isDirectory())
    throw new UsageError(
      `${show(pattern)} is a folder: give files() a pattern such as ${show(`${pattern.replace(/\/$/, "")}/**`)}.`,
    );
  return glob(pattern, { expandDirectories: false, absolute: pattern.startsWith("/") });
}

/** An embedded cluster's tasks can copy it from where it is, which spares two copies on the way. */
function inPlace(scope: Scope, given: string): Ref<LocalFile> | undefined {
  const { path, file } = sourceOfFile(resolve(given));
  const stats = statSync(path);
  if (stats.size <= INLINE_LIMIT || !isAtRest(stats)) return undefined;
  const hash = knownHash(path, stats);
  const place = { path, stamp: signatureOf(stats), digest: hash && hashOf([file, hash]) };
  return scope.adopt(store(scope, { bytes: packInPlace(file, place), refs: [] }), "made");
}

/** A ref for each file that matches, here or at `s3://`, sorted by path. `options` are as for `file`. */
export async function files(pattern: string, options: TaskOptions = {}): Promise<FileRef[]> {
  const scope = currentScope("files()");
  const text = parseLocation(pattern, "files()");
  const paths = await (isS3(text) ? findInS3(scope, text) : findHere(text));
  const refOf = (path: string): Ref<LocalFile> =>
    (scope.runtime.sharesDisk && !isS3(path) && inPlace(scope, path)) || file(path, options);
  return paths.sort().map((path) => Object.defineProperty(refOf(path), "path", { value: path }) as FileRef);
}
