import type { RunOrder } from "../../../protocol/frames.js";
import type { JobId, Millis } from "../../../protocol/ids.js";
import type { ExecutorUsage } from "../../../protocol/usage.js";
import type { NodeConfig } from "../config.js";
import type { Grant } from "../resources/devices.js";
import type { Launcher, LauncherEvents } from "./launcher.js";
import { heapFor, MemoryGuard, memoryLimitOf } from "../resources/memory.js";
import { PressureGuard } from "../resources/pressure.js";
import { openGauge } from "../resources/resident.js";
import { type DedicatedSlot, type Executor, isIdle, poolOf, type Slot } from "../work.js";

const EXECUTORS_PER_CPU = 4;
/** Past that, idle ones still stay while they have no more than this share of the node's memory. */
const IDLE_SHARE = 0.25;
/** A busy executor is measured for recycling no more often than this. */
const WEIGH_EVERY: Millis = 1000;

interface PoolEvents extends LauncherEvents {
  started(executor: Executor): void;
  warn(message: string): void;
}

function canShare({ slots, isShareable }: Executor): boolean {
  if (!isShareable) return false;
  for (const { paused, list } of slots) if (!paused || list[0]?.assignment.alone) return false;
  return true;
}

/** A node's executors, pooled by job, code, devices and heap limit. */
export class Pool {
  private readonly executors = new Set<Executor>();
  /** How many plain executors each job has had, by version. */
  private readonly startedFor = new Map<JobId, Map<string, { code: RunOrder["code"]; count: number }>>();
  private readonly limit: number;
  private readonly reaper: NodeJS.Timeout;
  private readonly gauge = openGauge();
  private readonly guard: MemoryGuard;
  private readonly pressure: PressureGuard;

  constructor(
    private readonly config: NodeConfig,
    private readonly launcher: Launcher,
    private readonly events: PoolEvents,
  ) {
    this.limit = EXECUTORS_PER_CPU * Math.max(1, Math.ceil(config.cpus));
    this.guard = new MemoryGuard(this.gauge, config.profile.name, events.warn);
    this.pressure = new PressureGuard(config.cgroup, this.gauge, this.executors, events.warn);
    const round = Math.min(15_000, Math.max(100, config.idleTimeout / 4));
    this.reaper = setInterval(() => this.retireIdle(), round).unref();
  }

  /**
   * An idle executor, or a new one. Past the limit, one whose tasks are all waiting; short work takes such a one first,
   * since its code is warm. The order's code must be cached.
   */
  acquire(slot: Slot, order: RunOrder, alone: boolean, devices: Grant, isShort: boolean): Executor {
    const memory = memoryLimitOf(order.spec);
    const usable = [...this.executors].filter(({ retiring, dedicated }) => !retiring && !dedicated);
    const own = usable.filter(this.suiting(order, devices));
    const isOpen = (each: Executor): boolean => !alone && memory === 0 && canShare(each) && !this.guard.has(each);
    // A task that runs `alone` answers for a crash, so nothing of another may be there.
    let executor =
      (isShort && own.every(({ isShareable }) => isShareable) ? own.find(isOpen) : undefined) ??
      own.find(({ slots, hasLeftovers }) => slots.size === 0 && !(alone && hasLeftovers));
    if (!executor && usable.length >= this.limit) {
      const idle = usable.filter(({ slots }) => slots.size === 0);
      if (idle.length > 0) this.retireIfTooLarge(idle);
      else [executor] = own.filter(isOpen).sort((a, b) => a.slots.size - b.slots.size);
    }
    executor = this.engage(executor, order, devices, memory);
    executor.slots.add(slot);
    return executor;
  }

  /** An executor that takes nothing else. An actor's ends with it. */
  dedicate(dedicated: DedicatedSlot, order: RunOrder, devices: Grant): Executor {
    const suits = this.suiting(order, devices);
    const found = [...this.executors].find((each) => suits(each) && isIdle(each) && !each.retiring);
    const executor = this.engage(found, order, devices, memoryLimitOf(order.spec));
    executor.dedicated = dedicated;
    executor.retiring = order.spec.life !== undefined;
    return executor;
  }

  /** Its actor has been sent a call, so its memory is watched closely again. */
  noteCall(executor: Executor): void {
    this.guard.noteCall(executor);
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
    executor.dedicated = null;
    executor.idleSince = performance.now();
    this.guard.forget(executor);
    if (executor.retiring || this.needsRecycling(executor)) this.retire(executor);
  }

  retire(executor: Executor): void {
    executor.retiring = true;
    if (isIdle(executor)) executor.process.kill("was retired");
  }

  /** Work that has come since the operator asked may end first. */
  restart(): void {
    this.launcher.endUnused();
    for (const executor of this.executors) this.retire(executor);
  }

  /** Measures them all, and recycles the idle ones that are too large. */
  measureAll(): ExecutorUsage[] {
    const executors = [...this.executors];
    const sizes = this.gauge.measure(executors.map(({ process }) => process.pid));
    return executors.map((executor, index) => {
      const { process, job, slots, dedicated, done } = executor;
      const memory = sizes[index] ?? 0;
      if (isIdle(executor) && memory > this.config.recycleMemory) this.retire(executor);
      return { pid: process.pid, job, memory, running: dedicated?.works.size ?? slots.size, done };
    });
  }

  /** With `mayRecur`, fresh executors take the place of the job's own, for the next job with its code. */
  endJob(job: JobId, mayRecur: (code: RunOrder["code"]) => boolean): void {
    for (const executor of this.executors) if (executor.job === job) this.retire(executor);
    for (const [version, { code, count }] of this.startedFor.get(job) ?? []) {
      if (mayRecur(code)) this.launcher.warmUp({ code, version }, count);
      // They would keep its files for the next job, with whatever this one has written there.
      else this.launcher.warm.endAll((warm) => warm.code.key === code.key);
    }
    this.startedFor.delete(job);
  }

  endCode(hash: string): void {
    for (const executor of this.executors) if (executor.version === hash) this.retire(executor);
    for (const started of this.startedFor.values()) started.delete(hash);
  }

  dropShared(keys: string[]): void {
    for (const { shares, process } of this.executors) if (shares) process.send({ type: "drop", keys });
  }

  /** A mapping ends when its buffer is collected. */
  unmapFiles(): void {
    for (const { process } of this.executors) process.send({ type: "collect" });
  }

  /** An idle one holds no refs. */
  collectGarbage(): void {
    for (const executor of this.executors) if (!isIdle(executor)) executor.process.send({ type: "collect" });
  }

  /** Kills them all. No event follows. */
  async close(): Promise<void> {
    clearInterval(this.reaper);
    this.guard.close();
    this.pressure.close();
    const processes = [...this.launcher.endUnused(), ...[...this.executors].map(({ process }) => process)];
    this.executors.clear();
    for (const process of processes) process.kill();
    await Promise.all(processes.map(({ exited }) => exited));
  }

  private heapOf({ spec }: RunOrder): number {
    const memory = memoryLimitOf(spec);
    return memory && heapFor(memory, this.config.cgroup.memory);
  }

  /** What an executor is started with never changes. */
  private suiting(order: RunOrder, { visible }: Grant): (executor: Executor) => boolean {
    const [pool, heap] = [poolOf(order), this.heapOf(order)];
    return (each) => each.pool === pool && each.devices.visible === visible && each.heap === heap;
  }

  private retireIfTooLarge(idle: Executor[]): void {
    const pids = idle.map(({ process }) => process.pid);
    const size = this.gauge.measure(pids, WEIGH_EVERY).reduce((sum, each) => sum + each, 0);
    const [idlest] = idle.sort((a, b) => a.idleSince - b.idleSince);
    if (idlest && size > IDLE_SHARE * this.config.cgroup.memory) this.retire(idlest);
  }

  private retireIdle(): void {
    this.launcher.warm.endAll(({ since }) => performance.now() - since > this.config.idleTimeout);
    for (const executor of this.executors) {
      if (isIdle(executor) && performance.now() - executor.idleSince > this.config.idleTimeout) this.retire(executor);
    }
  }

  private needsRecycling(executor: Executor): boolean {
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

  private countStart({ job, code, version }: Executor): void {
    const started = this.startedFor.get(job) ?? new Map<string, { code: RunOrder["code"]; count: number }>();
    this.startedFor.set(job, started.set(version, { code, count: (started.get(version)?.count ?? 0) + 1 }));
  }

  private start(order: RunOrder, devices: Grant): Executor {
    const { executors, guard, events } = this;
    const started = this.launcher.start(order, devices, this.heapOf(order), {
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
    if (!devices.visible && !started.heap) this.countStart(started);
    this.pressure.start();
    events.started(started);
    return started;
  }
}
