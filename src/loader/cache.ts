// Results that are slow to make and follow from their key alone, as files.
import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** The cache starts afresh this often, which bounds its size. */
const LIFETIME = 30 * 24 * 3_600_000;

export function hashOf(value: unknown): string {
  const input = value instanceof Uint8Array ? value : JSON.stringify(value);
  return createHash("sha256").update(input).digest("hex").slice(0, 32);
}

function userCache(): string {
  const home = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return join(home, "heddle", "code", `${Math.floor(Date.now() / LIFETIME)}`);
}

export function readCached<Value>(key: string, folder?: string): Value | undefined {
  try {
    return JSON.parse(readFileSync(join(folder ?? userCache(), key), "utf8")) as Value;
  } catch {
    return undefined;
  }
}

export function writeCached<Value>(key: string, value: Value, given?: string): Value {
  try {
    const folder = given ?? userCache();
    if (mkdirSync(folder, { recursive: true, mode: 0o700 }) && !given) removeSiblings(folder);
    const partial = join(folder, randomUUID());
    writeFileSync(partial, JSON.stringify(value));
    renameSync(partial, join(folder, key));
  } catch {
    // With a read-only home, each run does the work again.
  }
  return value;
}

function removeSiblings(folder: string): void {
  for (const path of readdirSync(dirname(folder)).map((name) => join(dirname(folder), name)))
    if (path !== folder) rmSync(path, { recursive: true, force: true });
}
