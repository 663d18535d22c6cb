// Where heddle's own files are. This module is two folders below the package's root, in src/ and in dist/ alike.
import { readFileSync } from "node:fs";

/** `path` is from the package's root. */
export function packageFile(path: string): URL {
  return new URL(`../../${path}`, import.meta.url);
}

export function heddleVersion(): string {
  return (JSON.parse(readFileSync(packageFile("package.json"), "utf8")) as { version: string }).version;
}
