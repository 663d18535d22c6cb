// `--watch`: runs this same command in a process of its own, and again whenever a file of its project changes.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, type FSWatcher, realpathSync, watch } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { snapshot } from "../../client/code/snapshot.js";
import { notify } from "../../client/report.js";
import { isScript } from "../../loader/paths.js";
import { forgetResolutions } from "../../loader/resolve.js";
import type { KnownModule } from "../../loader/settings.js";
import { safely, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { after, deferred, pause } from "../../support/time.js";

/** An editor saves in several steps, and a formatter may follow it. */
const SETTLE: Millis = 100;
/** Longer than a program takes to cancel its job. */
const STOP_GRACE: Millis = 5000;

/** The entry and what it imports. The run itself reports what is wrong with them. */
function modulesOf(entry: string): string[] {
  const modules = new Map<string, KnownModule>();
  forgetResolutions();
  safely(() => snapshot([entry], modules));
  return [entry, ...modules.keys()];
}

/** Their folders are watched, since an editor may replace a file. */
function watchFiles(files: Set<string>, onEvent: (path: string) => void): FSWatcher[] {
  const folders = [...new Set([...files].map((path) => dirname(path)))].filter((folder) => existsSync(folder));
  return folders.map((folder) => watch(folder, (_, name) => onEvent(join(folder, name ?? ""))));
}

async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const cancel = after(STOP_GRACE, () => child.kill("SIGKILL"));
  child.kill("SIGTERM");
  await once(child, "exit").finally(cancel);
}

/** It ends with SIGINT or SIGTERM, and gives the exit code. */
export async function rerunOnChange(file: string, others: readonly string[]): Promise<number> {
  if (!existsSync(file)) throw new UsageError(`There is no file ${file}: check the path.`);
  const entry = realpathSync(file);
  const argv = [...process.execArgv, ...process.argv.slice(1).toSpliced(process.argv.indexOf("--watch") - 1, 1)];
  const files = new Set(others.map((path) => resolve(path)));
  const ended = deferred<number>();
  process.on("SIGINT", () => ended.resolve(130)).on("SIGTERM", () => ended.resolve(143));
  for (;;) {
    for (const path of modulesOf(entry)) files.add(path);
    const changed = deferred<string>();
    // A run that has failed may lack a module that is yet to be written.
    const isWanted = (path: string): boolean => files.has(path) || (!!child.exitCode && isScript(path));
    const watchers = watchFiles(files, (path) => (isWanted(path) ? changed.resolve(path) : undefined));
    const child = spawn(process.execPath, argv, { stdio: "inherit" });
    const tell = (code: number | null): void =>
      notify(`It has ${code === 0 ? "ended" : "failed"}. Waiting for a change.`);
    child.on("exit", tell);
    const outcome = await Promise.race([changed.promise, ended.promise]);
    for (const watcher of watchers) watcher.close();
    await Promise.all([stop(child.off("exit", tell)), pause(SETTLE)]);
    if (typeof outcome === "number") return outcome;
    notify(`${relative(".", outcome)} has changed. Starting again.`);
  }
}
