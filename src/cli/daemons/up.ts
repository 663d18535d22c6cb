import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import { isatty } from "node:tty";
import { claimFolder } from "../../cluster/services/folder.js";
import { afterOurDeath } from "../../support/watchdog.js";
import { which } from "../../cluster/services/which.js";
import { HEDDLE_MAIN, type Stack, startStack } from "../../cluster/stack.js";
import { UsageError } from "../../protocol/errors.js";
import { isFree } from "../../cluster/services/ports.js";

interface UpOptions {
  nodes: number;
  schedulers: number;
  cpus?: number;
  dir?: string;
  algorithm?: string;
  config?: string;
  http?: number;
}

/** So that a bookmark of the dashboard keeps working. */
const USUAL_PORT = 8265;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** What a signal means changes as `up` goes from starting to running to stopping. */
interface Signals {
  handle: (signal: NodeJS.Signals) => void;
}

const say = (text: string): void => console.error(text);
const exitCodeFor = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Runs a local cluster until Ctrl-C, or for as long as `command` runs. Returns the exit code. */
export async function up(options: UpOptions, command: string[]): Promise<number> {
  const argv = resolveCommand(command); // Before the cluster starts, so that a typo costs no time.
  if (options.config !== undefined) (await import("../../config/tenant-file/load.js")).loadTenantFile(options.config);
  const interrupt = new AbortController();
  const signals: Signals = { handle: (signal) => interrupt.abort(signal) };
  const listener = (signal: NodeJS.Signals): void => signals.handle(signal);
  for (const signal of SIGNALS) process.on(signal, listener);

  let stack: Stack | undefined;
  try {
    const http = options.http ?? (!argv && (await isFree(USUAL_PORT)) ? USUAL_PORT : 0);
    stack = await startStack({ ...options, http, onProgress: say, signal: interrupt.signal });
    return await (argv ? runCommand(argv, stack.env, signals) : serve(stack.env, signals));
  } catch (error) {
    if (interrupt.signal.aborted) return exitCodeFor(interrupt.signal.reason as NodeJS.Signals);
    throw error;
  } finally {
    const hurry = new AbortController();
    signals.handle = () => hurry.abort();
    await stack?.stop(hurry.signal);
    for (const signal of SIGNALS) process.off(signal, listener);
  }
}

type Argv = [file: string, ...args: string[]];

function resolveCommand([name, ...args]: string[]): Argv | undefined {
  if (name === undefined) return undefined;
  if (name === "heddle") return [process.execPath, HEDDLE_MAIN, ...args];
  if (which(name, process.env.PATH)) return [name, ...args];
  const problem = name.includes("/") ? "it is not an executable file" : "there is no such program on PATH";
  throw new UsageError(`Cannot run "${name}": ${problem} (the command after -- runs without a shell).`);
}

async function serve(settings: Record<string, string>, signals: Signals): Promise<number> {
  for (const [name, value] of Object.entries(settings)) console.log(`export ${name}=${quoted(value)}`);
  say("Press Ctrl-C to stop.");
  // Signal handlers do not keep a process alive, and there may be no children to do it.
  const keepAlive = setInterval(() => {}, 2 ** 30);
  await new Promise((resolve) => (signals.handle = resolve));
  clearInterval(keepAlive);
  say("Stopping. Press Ctrl-C again to abandon running tasks.");
  return 0;
}

async function runCommand([file, ...args]: Argv, settings: Record<string, string>, signals: Signals): Promise<number> {
  const bin = claimFolder(undefined, "bin");
  try {
    const script = `#!/bin/sh\nexec ${quoted(process.execPath)} ${quoted(HEDDLE_MAIN)} "$@"\n`;
    writeFileSync(join(bin.path, "heddle"), script, { mode: 0o755 });
    const PATH = [bin.path, process.env.PATH].filter(Boolean).join(delimiter);
    const child = spawn(file, args, { stdio: "inherit", env: { ...process.env, ...settings, PATH } });
    signals.handle = (signal) => {
      // A terminal sends these to the command too, and many programs take a second one as "stop at once".
      const fromKeyboard = (signal === "SIGINT" || signal === "SIGQUIT") && isatty(0);
      if (!fromKeyboard) child.kill(signal);
    };
    return await exitCodeOf(child);
  } finally {
    await bin.release();
  }
}

async function exitCodeOf(child: ChildProcess): Promise<number> {
  const callOff = child.pid === undefined ? undefined : afterOurDeath('kill "$1"', `${child.pid}`);
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return code ?? exitCodeFor(signal);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`Cannot run "${child.spawnfile}" (${code}): check the file and its #! line.`);
  } finally {
    callOff?.();
  }
}
