// Makes this thread load users' modules: TypeScript as it is, and "heddle" as this installation.
import children from "node:child_process";
import Module, { register, syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import threads from "node:worker_threads";
import { packageFile } from "../support/package.js";
import { hashOf, writeCached } from "./cache.js";
import { hookRequire } from "./commonjs.js";
import { isTypeScript } from "./paths.js";
import { type LoaderSettings, settings } from "./settings.js";

/** Under this name a worker thread finds the settings. */
export const SETTINGS_KEY = "heddle.loader";

const REGISTER = packageFile("dist/loader/register.js").href;

function pathOf(script: string | URL): string {
  return String(script).startsWith("file:") ? fileURLToPath(script) : resolve(String(script));
}

/** Hooks do not pass to a worker thread or a forked process, so one whose script needs them installs its own. */
function passOn(): void {
  threads.setEnvironmentData(SETTINGS_KEY, settings);
  threads.Worker = class Worker extends threads.Worker {
    constructor(script: string | URL, options: threads.WorkerOptions = {}) {
      const needsHooks = !options.eval && (isTypeScript(pathOf(script)) || pathOf(script) in settings.modules);
      super(
        script,
        needsHooks ? { ...options, execArgv: [...(options.execArgv ?? []), "--import", REGISTER] } : options,
      );
    }
  };
  const { fork } = children;
  children.fork = (script: string | URL, ...rest: unknown[]): children.ChildProcess => {
    if (!isTypeScript(pathOf(script))) return Reflect.apply(fork, children, [script, ...rest]) as children.ChildProcess;
    const [args, given] = Array.isArray(rest[0]) ? rest : [[], rest[0] ?? rest[1]];
    const options = (given ?? {}) as children.ForkOptions;
    const query = new URLSearchParams({ key: hashOf(settings), cache: settings.cache ?? "" });
    writeCached(hashOf(settings), settings, settings.cache);
    const execArgv = [...(options.execArgv ?? process.execArgv), "--import", `${REGISTER}?${query}`];
    return fork(script, args as string[], { ...options, execArgv });
  };
  syncBuiltinESMExports();
}

export async function installLoader(given: LoaderSettings): Promise<void> {
  Object.assign(settings, given);
  process.setSourceMapsEnabled(true);
  hookRequire();
  // From Node 26 on, `register` prints that it is deprecated.
  if (parseInt(process.versions.node) < 26) register(packageFile("dist/loader/hooks.js"), { data: given });
  else (Module as unknown as { registerHooks(hooks: object): void }).registerHooks(await import("./hooks.js"));
  passOn();
}
