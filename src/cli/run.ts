import { once } from "node:events";
import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { type RunObserver, thisProcess } from "../client/context.js";
import { notify, printError } from "../client/report.js";
import type { Runtime } from "../client/runtime.js";
import type { EventPage, Events, Topic } from "../protocol/events.js";
import { countEnded } from "../protocol/views.js";
import { discountStandstills } from "../support/time.js";
import { canRedraw } from "./terminal.js";
import { installLoader } from "../loader/install.js";
import { UsageError } from "../protocol/errors.js";
import { packageFile } from "../support/package.js";
import { hasServices, parsePort } from "../config/settings.js";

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

async function awaitDebugger(): Promise<void> {
  const inspector = await import("node:inspector");
  thisProcess.isDebugged = true;
  if (!inspector.url()) inspector.open(process.debugPort, "127.0.0.1");
  if (!inspector.url())
    throw new UsageError("The debugger's port is taken: give another in NODE_OPTIONS=--inspect-port=PORT.");
  notify("Waiting for a debugger to attach.");
  inspector.waitForDebugger();
  discountStandstills();
}

interface RunFlags {
  cpus?: number;
  dashboard?: boolean;
  inspect?: boolean;
  cache: boolean;
  progress: boolean;
  graph?: string;
}

async function saveGraph({ job, events: read }: Pick<Runtime, "job" | "events">, output: string): Promise<void> {
  const readAll = async <Of extends Topic>(topic: Of): Promise<Events[Of][]> => {
    const all: EventPage[] = [];
    for (let pages; (pages = await read(topic, all.at(-1)?.last ?? 0)).length > 0;) all.push(...pages);
    return all.flatMap(({ events }) => events as Events[Of][]);
  };
  const { progress = [] } = (await readAll("jobs")).findLast(({ id }) => id === job) ?? {};
  const events = (await readAll("tasks")).filter((event) => event.job === job);
  const { writeGraph } = await import("./inspect/graph.js");
  await writeGraph(events, countEnded(progress), { output });
}

async function observerFor({ cache, progress, graph }: RunFlags): Promise<RunObserver> {
  const display =
    progress && canRedraw(process.stderr) ? new (await import("./progress.js")).ProgressDisplay() : undefined;
  const output = graph && resolve(graph);
  return {
    terms: { ...(!cache && { refreshesCache: true }), ...(display && { showsProgress: true }) },
    progress: (rows) => display?.draw(rows),
    async ended(driver) {
      display?.clear();
      if (!output) return;
      await saveGraph({ job: driver.job, events: (...args) => driver.events(...args) }, output).catch(
        (error: unknown) => {
          printError(error);
          process.exitCode = 1;
        },
      );
    },
  };
}

export async function run(file: string, args: string[], flags: RunFlags): Promise<void> {
  const { cpus, dashboard } = flags;
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`There is no file ${file}: check the path.`);
  if (cpus !== undefined) process.env.HEDDLE_CPUS = String(cpus);
  if (dashboard) await showDashboard();
  thisProcess.observer = await observerFor(flags);
  process.argv = [process.execPath, path, ...args];
  const program = realpathSync(path);
  // Before the hooks, through which each of its modules would have to go.
  await import(packageFile("dist/index.js").href);
  await installLoader({ prefersModules: true, modules: {}, installations: [], program });
  if (flags.inspect) await awaitDebugger();
  try {
    await import(pathToFileURL(path).href);
  } catch (error) {
    // Node reports the failure of an imported CommonJS module a second time. The process is about to exit anyway.
    process.on("unhandledRejection", () => {});
    throw (await import("../client/code/import-errors.js")).explainImportError(error, program);
  }
}
