import { readFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { decodeText } from "../../protocol/text.js";

/** As with Node's own flag, a later file wins over an earlier one, and the environment over both. */
export function loadEnvFiles(paths: readonly string[]): void {
  for (const path of paths.toReversed()) {
    try {
      for (const [name, value] of Object.entries(parseEnv(decodeText(readFileSync(path))))) process.env[name] ??= value;
    } catch (error) {
      throw new UsageError(
        `--env-file cannot read ${path} (${messageOf(error)}): check the path, and save it as UTF-8.`,
      );
    }
  }
}
