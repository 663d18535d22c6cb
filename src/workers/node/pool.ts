import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { RunOrder, Welcome } from "../../protocol/frames.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import { formatDuration } from "../../protocol/units.js";
import { after } from "../../support/time.js";
import type { Stream } from "../output.js";
import type { Report } from "../protocol.js";
import type { Cache } from "./cache.js";
import type { NodeConfig } from "./config.js";
import { Environments } from "./environments.js";
import { ExecutorProcess } from "./process.js";
import type { Crowd, Executor, Slot } from "./work.js";

const EXECUTORS_PER_CPU = 4;
const IDLE_LIMIT: Millis = 60_000;

export interface PoolEvents {
  report(executor: Executor, report: Report): void;
  output(executor: Executor, stream: Stream, text: string): void;
  started(executor: Executor): void;
  exit(executor: Executor, how: string): void;
}

function isIdle({ slots, crowd }: Executor): boolean {
  return slots.size === 0 && !crowd;
}

function poolOf({ job, spec }: RunOrder): string {
  return `${job} ${spec.code}`;
}

function canShare({ slots }: Executor): boolean {
  for (const { paused, list } of slots) if (!paused || list[0]?.assignment.alone) return false;
  return true;
}

/** A node's executors, pooled by job and code. */
export class Pool {
  private readonly executors = new Set<Executor>();
  private readonly limit: number;
  private readonly reaper = setInterval(() => this.retireIdle(), IDLE_LIMIT / 4).unref();
  private started = 0;

  /** `spares` are processes that were started ahead of need, and belong to no job yet. */
  constructor(
    private readonly config: NodeConfig,
    private readonly welcome: Welcome,
    private readonly folder: string,
    private readonly cache: Cache,
    private readonly environments: Environments,
    private readonly spares: ExecutorProcess[],
    private readonly events: PoolEvents,
  ) {
    this.limit = EXECUTORS_PER_CPU * Math.max(1, Math.ceil(config.cpus));
  }

  /** An idle executor, or a new one. Past the limit, one whose tasks are all waiting. The order's code must be cached. */
  acquire(slot: Slot, order: RunOrder, alone: boolean): Executor {
    const pool = poolOf(order);
    const usable = [...this.executors].filter(({ retiring, crowd }) => !retiring && !crowd);
    const own = usable.filter((executor) => executor.pool === pool);
    let executor = own.find(({ slots }) => slots.size === 0);
    if (!executor && usable.length >= this.limit) {
      const [idlest] = usable.filter(({ slots }) => slots.size === 0).sort((a, b) => a.idleSince - b.idleSince);
      if (idlest) this.retire(idlest);
      else if (!alone) [executor] = own.filter(canShare).sort((a, b) => a.slots.size - b.slots.size);
    }
    executor ??= this.start(pool, order);
    executor.slots.add(slot);
    return executor;
  }

  /** An executor that takes nothing else. An actor's ends with it. */
  dedicate(crowd: Crowd, order: RunOrder): Executor {
    const pool = poolOf(order);
    const suits = (each: Executor): boolean => each.pool === pool && isIdle(each) && !each.retiring;
    const executor = [...this.executors].find(suits) ?? this.start(pool, order);
    executor.crowd = crowd;
    executor.retiring = order.spec.life !== undefined;
    return executor;
  }

  release(executor: Executor, slot: Slot): void {
    executor.slots.delete(slot);
    this.vacate(executor);
  }

  vacate(executor: Executor): void {
    executor.crowd = null;
    executor.idleSince = performance.now();
    if (executor.retiring) this.retire(executor);
  }

  retire(executor: Executor): void {
    executor.retiring = true;
    if (isIdle(executor)) executor.process.kill("was retired");
  }

  endJob(job: JobId): void {
    for (const executor of this.executors) if (executor.job === job) this.retire(executor);
  }

  endCode(hash: string): void {
    for (const executor of this.executors) if (executor.pool.endsWith(` ${hash}`)) this.retire(executor);
  }

  dropShared(keys: string[]): void {
    for (const { shares, process } of this.executors) if (shares) process.send({ type: "drop", keys });
  }

  /** An idle one holds no refs. */
  collectGarbage(): void {
    for (const executor of this.executors) if (!isIdle(executor)) executor.process.send({ type: "collect" });
  }

  /** Kills them all. No event follows. */
  async close(): Promise<void> {
    clearInterval(this.reaper);
    const processes = [...this.spares.splice(0), ...[...this.executors].map(({ process }) => process)];
    this.executors.clear();
    for (const process of processes) process.kill();
    await Promise.all(processes.map(({ exited }) => exited));
  }

  private retireIdle(): void {
    for (const executor of this.executors) {
      if (isIdle(executor) && performance.now() - executor.idleSince > IDLE_LIMIT) this.retire(executor);
    }
  }

  private start(pool: string, { job, spec, code }: RunOrder): Executor {
    const { config, welcome, cache, events, executors } = this;
    const name = (++this.started).toString(36);
    const launch = this.environments.launchOf(code.key);
    const spare = launch ? undefined : this.spares.pop();
    const process = spare && !spare.hasExited ? spare : new ExecutorProcess(launch?.env ?? config.taskEnv, launch?.cwd);
    const folder = join(this.folder, `executor-${name}`);
    const executor: Executor = {
      process,
      pool,
      job,
      folder,
      slots: new Set(),
      crowd: null,
      loaded: false,
      retiring: false,
      shares: false,
      idleSince: 0,
    };
    const cancelDeadline = after(config.startTimeout, () => {
      process.kill(
        `did not finish importing its code in ${formatDuration(config.startTimeout)} (HEDDLE_START_TIMEOUT)`,
      );
    });
    process.events = {
      report(report) {
        if (report.type === "loaded") cancelDeadline();
        if (executors.has(executor)) events.report(executor, launch?.hideIn(report) ?? report);
      },
      output: (stream, text) => executors.has(executor) && events.output(executor, stream, launch?.hide(text) ?? text),
      exit(how) {
        cancelDeadline();
        if (executors.delete(executor)) events.exit(executor, launch?.hide(how) ?? how);
        rm(folder, { recursive: true, force: true }).catch(() => {});
      },
    };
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
    executors.add(executor);
    events.started(executor);
    return executor;
  }
}
