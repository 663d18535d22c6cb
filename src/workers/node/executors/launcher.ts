// Starts executors, and logs and passes on what they say. pool.ts decides when.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { RunOrder, Welcome } from "../../../protocol/frames.js";
import { formatDuration } from "../../../protocol/units.js";
import { after } from "../../../support/time.js";
import { type Stream, Tail } from "../../output.js";
import type { Report } from "../../protocol.js";
import type { Cache } from "../objects/cache.js";
import type { NodeConfig } from "../config.js";
import { type Grant, VISIBLE_DEVICES } from "../resources/devices.js";
import type { Environments, Launch } from "../code/environments.js";
import { type ExecutorProcess, SpawnedExecutor } from "./process.js";
import { type Booted, type Warm, WarmExecutors } from "./warm.js";
import { type Executor, isIdle, poolOf } from "../work.js";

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

function replay({ process, said }: Warm): void {
  for (const each of said) {
    if ("report" in each) process.events.report(each.report);
    else process.events.output(each.stream, each.text);
  }
}

export class Launcher {
  readonly warm: WarmExecutors;
  private started = 0;

  constructor(private readonly parts: LauncherParts) {
    this.warm = new WarmExecutors(Math.ceil(parts.config.cpus), ({ code }) => parts.environments.release(code.key));
  }

  /** Kills all that were started ahead of need, and gives their processes. */
  endUnused(): ExecutorProcess[] {
    const spares = this.parts.spares.splice(0);
    for (const spare of spares) spare.kill();
    return [...spares, ...this.warm.endAll()];
  }

  /** Has executors wait for the next job with this code, in place of the `used` ones. Their job must still have the code. */
  warmUp({ code, version }: Pick<Executor, "code" | "version">, used: number): void {
    const { environments } = this.parts;
    for (let missing = this.warm.wantedFor(code.key, used) - this.warm.count(code.key); missing > 0; missing--) {
      void environments.prepare(code);
      this.warm.add(this.boot(environments.launchOf(code.key), version, "", 0), code);
    }
  }

  start(order: RunOrder, devices: Grant, heap: number, events: LauncherEvents): Executor {
    const { job, spec, code } = order;
    const launch = this.parts.environments.launchOf(code.key);
    const warm = devices.visible || heap ? undefined : this.warm.take(code.key);
    const { process, folder } = warm ?? this.boot(launch, spec.code, devices.visible, heap);
    const executor: Executor = {
      process,
      pool: poolOf(order),
      job,
      code,
      version: spec.code,
      folder,
      devices,
      heap,
      slots: new Set(),
      dedicated: null,
      loaded: false,
      retiring: false,
      hasLeftovers: false,
      isShareable: true,
      shares: false,
      pace: 0,
      done: 0,
      idleSince: 0,
      weighedAt: -Infinity,
    };
    this.listen(executor, launch, events);
    process.send({ type: "job", job });
    // Once its first attempt has been given to it, whose output that then is.
    if (warm) queueMicrotask(() => replay(warm));
    return executor;
  }

  private boot(launch: Launch, version: string, visible: Grant["visible"], heap: number): Booted {
    const { config, welcome, cache } = this.parts;
    const name = (++this.started).toString(36);
    const process = this.spawn(launch, visible, heap);
    const folder = join(this.parts.folder, `executor-${name}`);
    process.send({
      type: "setup",
      version,
      code: launch.code,
      nodeName: config.profile.name,
      idPrefix: `${welcome.sender}.${name}-`,
      limits: welcome.limits,
      folder,
      cacheFolder: cache.folder,
      executorTypes: config.executorTypes,
    });
    return { process, folder };
  }

  private spawn(launch: Launch, visible: Grant["visible"], heap: number): ExecutorProcess {
    const { taskEnv, devices, startExecutor } = this.parts.config;
    if (startExecutor) return startExecutor();
    const spare = launch.env || visible || heap ? undefined : this.parts.spares.pop();
    if (spare && !spare.hasExited) return spare;
    const env = launch.env ?? taskEnv;
    return new SpawnedExecutor(devices.length > 0 ? { ...env, [VISIBLE_DEVICES]: visible } : env, launch.cwd, heap);
  }

  /** Nothing that an executor says is kept or passed on before its secrets are hidden. */
  private listen(executor: Executor, { secrets }: Launch, events: LauncherEvents): void {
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
        let report = secrets?.hideIn(raw) ?? raw;
        if (report.type === "finished" || report.type === "failed") executor.done++;
        else if (report.type === "log") keep(report.text);
        else if (report.type === "tainted") isTainted = true;
        else if (report.type === "loaded") cancelDeadline();
        // Its code threw on import, or outside any promise of a task.
        if (isTainted && report.type === "failed") report = withTail(report, tail.toString());
        if ("attempt" in report && report.attempt && secrets?.isInValueOf(report))
          events.report(executor, { type: "secret", attempt: report.attempt });
        events.report(executor, report);
      },
      output(stream, raw) {
        const text = secrets?.hide(raw) ?? raw;
        keep(text);
        events.output(executor, stream, text);
      },
      exit(raw) {
        cancelDeadline();
        logs.close(log);
        const how = secrets?.hide(raw) ?? raw;
        const written = executor.retiring && isIdle(executor) ? "" : tail.toString();
        events.exit(executor, written ? `${how}, after writing:\n${written}` : `${how}.`);
        rm(folder, { recursive: true, force: true }).catch(() => {});
      },
    };
  }
}
