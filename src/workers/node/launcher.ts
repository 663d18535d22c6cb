// Starts executors, and logs and passes on what they say. pool.ts decides when.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { RunOrder, Welcome } from "../../protocol/frames.js";
import { formatDuration } from "../../protocol/units.js";
import { after } from "../../support/time.js";
import { Tail } from "../output.js";
import type { Stream } from "../output.js";
import type { Report } from "../protocol.js";
import type { Cache } from "./cache.js";
import type { NodeConfig } from "./config.js";
import { VISIBLE_DEVICES } from "./devices.js";
import type { Grant } from "./devices.js";
import type { Environments, Launch } from "./environments.js";
import { ExecutorProcess } from "./process.js";
import { isIdle, poolOf } from "./work.js";
import type { Executor } from "./work.js";

export interface LauncherEvents {
  report(executor: Executor, report: Report): void;
  output(executor: Executor, stream: Stream, text: string): void;
  /** `how` completes "its process …", with a full stop or the tail of its output. */
  exit(executor: Executor, how: string): void;
}

interface LauncherParts {
  config: NodeConfig;
  welcome: Welcome;
  folder: string;
  cache: Cache;
  environments: Environments;
  /** Processes that were started ahead of need, and belong to no job yet. */
  spares: ExecutorProcess[];
}

function withTail(report: Extract<Report, { type: "failed" }>, tail: string): Report {
  const { failure } = report;
  const message = `${failure.error.message}\nIts executor had written:\n${tail}`;
  return tail ? { ...report, failure: { ...failure, error: { ...failure.error, message } } } : report;
}

export class Launcher {
  private started = 0;

  constructor(private readonly parts: LauncherParts) {}

  /** They are the caller's to kill. */
  takeSpares(): ExecutorProcess[] {
    return this.parts.spares.splice(0);
  }

  start(order: RunOrder, devices: Grant, events: LauncherEvents): Executor {
    const { config, welcome, cache, environments } = this.parts;
    const { job, spec, code } = order;
    const name = (++this.started).toString(36);
    const launch = environments.launchOf(code.key);
    const process = this.spawn(launch, devices);
    const folder = join(this.parts.folder, `executor-${name}`);
    const executor: Executor = {
      process,
      pool: poolOf(order),
      job,
      folder,
      devices,
      slots: new Set(),
      crowd: null,
      loaded: false,
      retiring: false,
      shares: false,
      pace: 0,
      done: 0,
      idleSince: 0,
      weighedAt: -Infinity,
    };
    this.listen(executor, launch, events);
    process.send({
      type: "setup",
      job,
      code: spec.code,
      bundle: cache.pathOf(code.key),
      nodeName: config.profile.name,
      idPrefix: `${welcome.sender}.${name}-`,
      limits: welcome.limits,
      folder,
      cacheFolder: cache.folder,
      installations: [...(launch?.installations ?? []), ...config.installations],
      executorTypes: config.executorTypes,
    });
    return executor;
  }

  private spawn(launch: Launch | undefined, { visible }: Grant): ExecutorProcess {
    const { taskEnv, devices } = this.parts.config;
    const spare = launch || visible ? undefined : this.parts.spares.pop();
    if (spare && !spare.hasExited) return spare;
    const env = launch?.env ?? taskEnv;
    return new ExecutorProcess(devices.length > 0 ? { ...env, [VISIBLE_DEVICES]: visible } : env, launch?.cwd);
  }

  /** Nothing that an executor says is kept or passed on before its secrets are hidden. */
  private listen(executor: Executor, launch: Launch | undefined, events: LauncherEvents): void {
    const { startTimeout, logs } = this.parts.config;
    const { process, job, folder } = executor;
    const log = logs.open(process.pid, job);
    const tail = new Tail();
    const keep = (text: string): void => (tail.add(text), logs.write(log, text));
    let isTainted = false;
    const cancelDeadline = after(startTimeout, () => {
      process.kill(`did not finish importing its code in ${formatDuration(startTimeout)} (HEDDLE_START_TIMEOUT)`);
    });
    process.events = {
      report(raw) {
        let report = launch?.hideIn(raw) ?? raw;
        if (report.type === "finished" || report.type === "failed") executor.done++;
        else if (report.type === "log") keep(report.text);
        else if (report.type === "tainted") isTainted = true;
        else if (report.type === "loaded") cancelDeadline();
        // Its code threw on import, or outside any promise of a task.
        if (isTainted && report.type === "failed") report = withTail(report, tail.toString());
        events.report(executor, report);
      },
      output(stream, raw) {
        const text = launch?.hide(raw) ?? raw;
        keep(text);
        events.output(executor, stream, text);
      },
      exit(raw) {
        cancelDeadline();
        logs.close(log);
        const how = launch?.hide(raw) ?? raw;
        const written = executor.retiring && isIdle(executor) ? "" : tail.toString();
        events.exit(executor, written ? `${how}, after writing:\n${written}` : `${how}.`);
        rm(folder, { recursive: true, force: true }).catch(() => {});
      },
    };
  }
}
