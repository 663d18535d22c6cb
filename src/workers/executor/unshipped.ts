// Says what to do about an error that comes of a file or a package that is not here.
import { existsSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { isBare, packageOf } from "../../loader/paths.js";
import { show } from "../../protocol/units.js";

const LONGEST_CHAIN = 10;
const NOT_FOUND = /Cannot find (?:package|module) '([^']+)'|unable to determine transport target for "([^"]+)"/;

function missingFile({ code, path, message }: NodeJS.ErrnoException, root: string): string | undefined {
  if (code === "ENOENT" && typeof path === "string" && path.includes(root)) return path;
  if (code === "ENOENT" && typeof path === "string" && !isAbsolute(path) && !/^spawn [^/]*$/.test(message)) return path;
  // Native packages and Node's loader have only words.
  const start = message.indexOf(`${root}/`);
  const quote = /['"]/.exec(message.charAt(start - 1))?.[0] ?? /[\s:,)]/;
  const named = start < 0 ? undefined : root + message.slice(start + root.length).split(quote)[0];
  return named && !existsSync(named) ? named : undefined;
}

function remedyFor(error: NodeJS.ErrnoException, root: string | undefined): string | undefined {
  const specifier = NOT_FOUND.exec(error.message)?.slice(1).find(Boolean);
  if (specifier && isBare(specifier)) {
    const name = packageOf(specifier);
    const shipped = root ? `, or name ${show(`node_modules/${name}`)} in runtimeEnv.files` : "";
    return `To give executors that package, list ${show(name)} in runtimeEnv.packages${shipped}.`;
  }
  const path = root && (specifier?.startsWith(".") ? specifier : missingFile(error, root));
  if (!path) return undefined;
  const shown = isAbsolute(path) ? relative(root, resolve(path)) : path;
  return `If the driver has ${show(shown)}, it was not shipped: name it in runtimeEnv.files.`;
}

/** A line for the end of the error's message, or nothing. `root` is that of the shipped files, if there are any. */
export function unshippedNote(thrown: unknown, root: string | undefined): string {
  try {
    for (let depth = 0; thrown instanceof Error && depth < LONGEST_CHAIN; depth++, thrown = thrown.cause) {
      const remedy = remedyFor(thrown, root);
      if (remedy) return ` ${remedy}`;
    }
  } catch {
    // A user's error may have any getters.
  }
  return "";
}
