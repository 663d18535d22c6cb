import type { RunOrder } from "../../protocol/frames.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import type { ExecutorUsage } from "../../protocol/usage.js";
import type { NodeConfig } from "./config.js";
import type { Grant } from "./devices.js";
import type { Launcher, LauncherEvents } from "./launcher.js";
import { MemoryGuard, memoryLimitOf } from "./memory.js";
import { openGauge } from "./resident.js";
import { isIdle, poolOf } from "./work.js";
import type { Crowd, Executor, Slot } from "./work.js";

const EXECUTORS_PER_CPU = 4;
/** A busy executor is measured for recycling no more often than this. */
const WEIGH_EVERY: Millis = 1000;

interface PoolEvents extends LauncherEvents {
  started(executor: Executor): void;
  warn(message: string): void;
}

function canShare({ slots }: Executor): boolean {
  for (const { paused, list } of slots) if (!paused || list[0]?.assignment.alone) return false;
  return true;
}

/** A node's executors, pooled by job, code and devices. */
export class Pool {
  private readonly executors = new Set<Executor>();
  private readonly limit: number;
  private readonly reaper: NodeJS.Timeout;
  private readonly gauge = openGauge();
  private readonly guard: MemoryGuard;

  constructor(
    private readonly config: NodeConfig,
    private readonly launcher: Launcher,
    private readonly events: PoolEvents,
  ) {
    this.limit = EXECUTORS_PER_CPU * Math.max(1, Math.ceil(config.cpus));
    this.guard = new MemoryGuard(this.gauge, config.profile.name, events.warn);
    const round = Math.min(15_000, Math.max(100, config.idleTimeout / 4));
    this.reaper = setInterval(() => this.retireIdle(), round).unref();
  }

  /** An idle executor, or a new one. Past the limit, one whose tasks are all waiting. The order's code must be cached. */
  acquire(slot: Slot, order: RunOrder, alone: boolean, devices: Grant): Executor {
    const pool = poolOf(order);
    const memory = memoryLimitOf(order.spec);
    const usable = [...this.executors].filter(({ retiring, crowd }) => !retiring && !crowd);
    const own = usable.filter((executor) => executor.pool === pool && executor.devices.visible === devices.visible);
    let executor = own.find(({ slots }) => slots.size === 0);
    if (!executor && usable.length >= this.limit) {
      const [idlest] = usable.filter(({ slots }) => slots.size === 0).sort((a, b) => a.idleSince - b.idleSince);
      if (idlest) this.retire(idlest);
      else if (!alone && memory === 0)
        [executor] = own
          .filter((each) => canShare(each) && !this.guard.has(each))
          .sort((a, b) => a.slots.size - b.slots.size);
    }
    executor = this.engage(executor, order, devices, memory);
    executor.slots.add(slot);
    return executor;
  }

  /** An executor that takes nothing else. An actor's ends with it. */
  dedicate(crowd: Crowd, order: RunOrder, devices: Grant): Executor {
    const pool = poolOf(order);
    const suits = (each: Executor): boolean =>
      each.pool === pool && each.devices.visible === devices.visible && isIdle(each) && !each.retiring;
    const executor = this.engage([...this.executors].find(suits), order, devices, memoryLimitOf(order.spec));
    executor.crowd = crowd;
    executor.retiring = order.spec.life !== undefined;
    return executor;
  }

  /** Its actor has been sent a call, so its memory is watched closely again. */
  stir(executor: Executor): void {
    this.guard.stir(executor);
  }

  /** How many more tasks it may be given before it is recycled. */
  tasksLeft({ done }: Executor): number {
    return Math.max(1, this.config.recycleTasks - done);
  }

  release(executor: Executor, slot: Slot): void {
    executor.slots.delete(slot);
    this.vacate(executor);
  }

  vacate(executor: Executor): void {
    executor.crowd = null;
    executor.idleSince = performance.now();
    this.guard.forget(executor);
    if (executor.retiring || this.isWorn(executor)) this.retire(executor);
  }

  retire(executor: Executor): void {
    executor.retiring = true;
    if (isIdle(executor)) executor.process.kill("was retired");
  }

  /** Work that has come since the operator asked may end first. */
  restart(): void {
    for (const spare of this.launcher.takeSpares()) spare.kill();
    for (const executor of this.executors) this.retire(executor);
  }

  /** Measures them all, and recycles the idle ones that are too large. */
  survey(): ExecutorUsage[] {
    const executors = [...this.executors];
    const sizes = this.gauge.measure(executors.map(({ process }) => process.pid));
    return executors.map((executor, index) => {
      const { process, job, slots, crowd, done } = executor;
      const memory = sizes[index] ?? 0;
      if (isIdle(executor) && memory > this.config.recycleMemory) this.retire(executor);
      return { pid: process.pid, job, memory, running: crowd?.works.size ?? slots.size, done };
    });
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
    this.guard.close();
    const processes = [...this.launcher.takeSpares(), ...[...this.executors].map(({ process }) => process)];
    this.executors.clear();
    for (const process of processes) process.kill();
    await Promise.all(processes.map(({ exited }) => exited));
  }

  private retireIdle(): void {
    for (const executor of this.executors) {
      if (isIdle(executor) && performance.now() - executor.idleSince > this.config.idleTimeout) this.retire(executor);
    }
  }

  private isWorn(executor: Executor): boolean {
    const { done, idleSince, weighedAt, process } = executor;
    if (done >= this.config.recycleTasks) return true;
    if (idleSince - weighedAt < WEIGH_EVERY || !isIdle(executor) || process.hasExited) return false;
    executor.weighedAt = idleSince;
    return (this.gauge.measure([process.pid], WEIGH_EVERY)[0] ?? 0) > this.config.recycleMemory;
  }

  /** Readies the executor that was found for an order, or a new one. */
  private engage(found: Executor | undefined, order: RunOrder, devices: Grant, memory: number): Executor {
    // An idle process keeps what it has put on a device, so it must make way.
    const needed = found ? devices.whole : devices.ids;
    if (needed.length > 0)
      for (const other of this.executors)
        if (other !== found && isIdle(other) && other.devices.ids.some((id) => needed.includes(id))) this.retire(other);
    const executor = found ?? this.start(order, devices);
    if (memory > 0) this.guard.watch(executor, memory);
    return executor;
  }

  private start(order: RunOrder, devices: Grant): Executor {
    const { executors, guard, events } = this;
    const started = this.launcher.start(order, devices, {
      report(executor, report) {
        if (report.type === "loaded") guard.begin(executor);
        if (executors.has(executor)) events.report(executor, report);
      },
      output(executor, stream, text) {
        if (executors.has(executor)) events.output(executor, stream, text);
      },
      exit(executor, how) {
        guard.forget(executor);
        if (executors.delete(executor)) events.exit(executor, how);
      },
    });
    executors.add(started);
    events.started(started);
    return started;
  }
}
