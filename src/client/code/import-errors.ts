import { snapshot } from "./snapshot.js";
import { transform } from "../../loader/compile.js";
import { isScript } from "../../loader/paths.js";
import type { KnownModule } from "../../loader/settings.js";
import { codeOf, HeddleError, UsageError } from "../../protocol/errors.js";

/** Node does not say where the syntax error of a JavaScript module is. */
function findSyntaxError(program: string): unknown {
  try {
    const modules = new Map<string, KnownModule>();
    snapshot([program], modules);
    for (const [path, { source = "" }] of modules) if (isScript(path)) transform(path, source);
    return undefined;
  } catch (error) {
    return error;
  }
}

/** What kept a module from being imported, as one sentence. An error of its own code is left as it is. */
export function explainImportError(error: unknown, program: string): unknown {
  if (error instanceof HeddleError || !(error instanceof Error)) return error;
  // It has lost its class on the way from the loader's thread.
  if (codeOf(error) === "USAGE") return new UsageError(error.message);
  if (/MODULE_NOT_FOUND$/.test(String(codeOf(error))))
    return new UsageError(`${error.message.split("\n")[0]}: install it, or correct the import.`);
  if (codeOf(error) === "ERR_UNKNOWN_FILE_EXTENSION")
    return new UsageError(`${error.message}: only TypeScript and JavaScript can be run.`);
  if (/does not provide an export/.test(error.message)) return new UsageError(`${error.message}.`);
  return error instanceof SyntaxError ? (findSyntaxError(program) ?? error) : error;
}
