import { once } from "node:events";
import { realpathSync, statSync } from "node:fs";
import Module, { createRequire, register } from "node:module";
import { relative, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { codeOf, HeddleError, messageOf, UsageError } from "../protocol/errors.js";
import { packageFile } from "../support/package.js";
import { hasServices, parsePort } from "../support/settings.js";

type Hook = (request: string, ...rest: unknown[]) => unknown;

const SDK = packageFile("dist/index.js");
const COMMONJS_SDK = fileURLToPath(packageFile("dist/cli/sdk.cjs"));

/** Makes TypeScript importable, and "heddle" this installation, from ES modules and CommonJS alike. */
async function installLoaders(program: string): Promise<void> {
  const [esm, cjs, sdk] = await Promise.all([
    import("tsx/esm/api"),
    import("tsx/cjs/api"),
    import(SDK.href) as Promise<unknown>,
  ]);
  esm.register();
  cjs.register();
  // From Node 26 on, `register` prints that it is deprecated.
  if (parseInt(process.versions.node) < 26) register(packageFile("dist/cli/hooks.js"));
  else (Module as unknown as { registerHooks(hooks: object): void }).registerHooks(await import("./hooks.js"));
  const commonJs = Module as unknown as Record<"_load" | "_resolveFilename", Hook>;
  const [load, find] = [commonJs._load.bind(Module), commonJs._resolveFilename.bind(Module)];
  commonJs._resolveFilename = (request, ...rest) => (request === "heddle" ? COMMONJS_SDK : find(request, ...rest));
  commonJs._load = (request, ...rest) => {
    // As under node, `require.main === module` holds in the program.
    if (request === program) process.mainModule = createRequire(program).cache[program];
    return request === "heddle" ? sdk : load(request, ...rest);
  };
}

/** What kept the program from starting, as one sentence. An error of its own code is left as it is. */
async function explain(error: unknown, path: string): Promise<unknown> {
  if (error instanceof HeddleError || !(error instanceof Error)) return error;
  if (/MODULE_NOT_FOUND$/.test(String(codeOf(error)))) {
    return new UsageError(`${messageOf(error).split("\n")[0]}: install it, or correct the import.`);
  }
  if (codeOf(error) === "ERR_UNKNOWN_FILE_EXTENSION") {
    return new UsageError(`${error.message}: only TypeScript and JavaScript can be run.`);
  }
  const [, file, place, text] = /^Transform failed.*\n(.+?):(\d+:\d+): ERROR: (.*)/.exec(error.message) ?? [];
  if (file) return new UsageError(`Syntax error at ${relative(".", file)}:${place}: ${text}.`);
  if (!(error instanceof SyntaxError) && error.name !== "TransformError" && !/^Parse error/.test(error.message))
    return error;
  // Node does not say where the syntax error of a JavaScript module is, but the bundler does.
  const { findSyntaxError } = await import("../client/bundle.js");
  const found = await findSyntaxError(path);
  if (found) return new UsageError(`Syntax error at ${found}.`);
  return /does not provide an export/.test(error.message) ? new UsageError(`${error.message}.`) : error;
}

/** An embedded cluster serves its own, once the program has started it. */
async function showDashboard(): Promise<void> {
  const port = (process.env.HEDDLE_DASHBOARD ||= "0");
  if (!hasServices(process.env)) return;
  const thread = new Worker(packageFile("dist/cli/dashboard-thread.js"), {
    workerData: parsePort(port, "HEDDLE_DASHBOARD"),
  });
  const [url] = (await once(thread, "message").catch((error: Error) => {
    throw new UsageError(error.message);
  })) as [string];
  thread.unref();
  console.error(`Dashboard: ${url}`);
}

export async function run(
  file: string,
  args: string[],
  { cpus, dashboard }: { cpus?: number; dashboard?: boolean },
): Promise<void> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`There is no file ${file}: check the path.`);
  if (cpus !== undefined) process.env.HEDDLE_CPUS = String(cpus);
  if (dashboard) await showDashboard();
  process.argv = [process.execPath, path, ...args];
  await installLoaders(realpathSync(path));
  try {
    await import(pathToFileURL(path).href);
  } catch (error) {
    // Node reports the failure of an imported CommonJS module a second time. The process is about to exit anyway.
    process.on("unhandledRejection", () => {});
    throw await explain(error, path);
  }
}
