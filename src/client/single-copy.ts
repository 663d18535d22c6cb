import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

interface CommonJsModule {
  filename: string;
  /** Node has no public way to replace a CommonJS module's exports with those of an ES module as it loads. */
  _compile?(source: string, filename: string, format: "module"): void;
}

/**
 * In a CommonJS project tsx compiles even this package to CommonJS, but what it imports later is the real one, with other
 * tasks and classes. So such a copy of the entry at `url` takes on the exports of the real one.
 */
export function deferToOriginal(copy: CommonJsModule, url: string): void {
  if (copy.filename === fileURLToPath(url))
    copy._compile?.(readFileSync(copy.filename, "utf8"), copy.filename, "module");
}
