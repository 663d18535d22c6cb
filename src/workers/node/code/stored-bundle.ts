// Format 1 stored a version as one bundled module. Its runtime environment is a comment at its start, with two lengths,
// and then the settings as JSON and the files as a gzipped tar archive, both in base64.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Manifest } from "../../../client/code/manifest.js";
import { parseRuntimeEnv } from "../../../client/code/runtime-env.js";
import { extractArchive } from "../../../client/files/archive.js";

const OPENING = /^\/\*heddle\.env (\d+) (\d+) /;

export const isStoredBundle = (key: string): boolean => key.endsWith(".mjs");

/** Unpacks its files below `folder`, and gives the manifest of code that is loaded in place. */
export async function openStoredBundle(bundle: string, folder: string): Promise<Manifest> {
  const text = readFileSync(bundle, "latin1");
  const [opening = "", settings = 0, files = 0] = OPENING.exec(text) ?? [];
  const part = (from: number, length: number): Buffer => Buffer.from(text.slice(from, from + length), "base64");
  const { env, packages } = parseRuntimeEnv(JSON.parse(`${part(opening.length, +settings)}` || "{}"));
  const manifest: Manifest = { entries: [], modules: {}, prefersModules: false, env, packages, layers: [] };
  if (+files === 0) return manifest;
  const [cwd, archive] = [join(folder, "files"), join(folder, "files.tgz")];
  mkdirSync(cwd, { recursive: true });
  writeFileSync(archive, part(opening.length + +settings, +files));
  await extractArchive(archive, cwd);
  return { ...manifest, cwd };
}
