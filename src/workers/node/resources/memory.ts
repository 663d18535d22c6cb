// Kills work that passes its `memory`. Such work never shares an executor with another allocation.
import { getHeapStatistics } from "node:v8";
import type { Millis } from "../../../protocol/ids.js";
import type { AttemptFailure } from "../../../protocol/messages.js";
import type { TaskSpec } from "../../../protocol/options.js";
import { amountOf, MEMORY } from "../../../protocol/resources.js";
import { formatSize, MIB, show } from "../../../protocol/units.js";
import { crashed } from "../../failures.js";
import type { Gauge } from "./resident.js";
import { type Executor, killExecutor, setVerdict, type Work } from "../work.js";

/** About as fast as a process can fill fresh pages. The next look comes before that would use up the room that is left. */
const BYTES_PER_MILLI = 2 * MIB;
export const SOONEST: Millis = 25;
const LATEST: Millis = 250;
/** An actor without a call may stay for days, on a node that should cost nothing meanwhile. */
const AT_REST: Millis = 1500;
/** Looking takes about a twentieth of the time at most. */
const REST_PER_LOOK = 19;

interface Watch {
  readonly limit: number;
  /** How many attempts the executor had ended before. */
  readonly done: number;
  /** The least that the executor has had since, which is not this work's. Undefined until it has imported its code. */
  baseline: number | undefined;
  /** What was left of the limit at the last look. */
  room: number;
}

export function memoryLimitOf({ demand }: TaskSpec): number {
  return amountOf(demand, MEMORY);
}

/**
 * The heap limit for work with this `memory`, or 0 where V8's own is ample. It leaves the executor's own needs on top,
 * so that the guard ends the work before V8 does.
 */
export function heapFor(memory: number, nodeMemory: number): number {
  // This process may have been given a larger heap than its executors get.
  const usual = Math.min(getHeapStatistics().heap_size_limit, nodeMemory / 4, 2048 * MIB);
  return memory > usual / 2 ? memory + usual : 0;
}

export function timeToFill(room: number): Millis {
  return Math.min(LATEST, room / BYTES_PER_MILLI);
}

function listedIn({ slots, dedicated }: Executor): Work[] {
  return [...(dedicated?.works ?? [...slots].flatMap(({ list }) => list))].filter(({ phase }) => phase === "listed");
}

export class MemoryGuard {
  private readonly watches = new Map<Executor, Watch>();
  private timer: NodeJS.Timeout | undefined;
  private dueAt: Millis = Infinity;
  private rest: Millis = 0;

  constructor(
    private readonly gauge: Gauge,
    private readonly nodeName: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Call before the executor is sent the work. */
  watch(executor: Executor, limit: number): void {
    this.watches.set(executor, { limit, done: executor.done, baseline: undefined, room: limit });
    // It would start as soon as its code is imported, and what it took at once would pass for the executor's own.
    if (executor.loaded) this.begin(executor);
    else executor.process.holdCommands();
  }

  /** The executor has imported its code. */
  begin(executor: Executor): void {
    const watch = this.watches.get(executor);
    if (!watch) return;
    [watch.baseline] = this.gauge.measure([executor.process.pid]);
    executor.process.releaseCommands();
    this.lookWithin(timeToFill(watch.room));
  }

  /** An actor has been sent a call. */
  noteCall(executor: Executor): void {
    const watch = this.watches.get(executor);
    if (watch) this.lookWithin(timeToFill(watch.room));
  }

  has(executor: Executor): boolean {
    return this.watches.has(executor);
  }

  forget(executor: Executor): void {
    if (this.watches.size > 0 && this.watches.delete(executor)) executor.process.releaseCommands();
  }

  close(): void {
    clearTimeout(this.timer);
    this.watches.clear();
  }

  private lookWithin(millis: Millis): void {
    const delay = Math.max(SOONEST, this.rest, millis);
    if (performance.now() + delay >= this.dueAt) return;
    this.dueAt = performance.now() + delay;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.look(), delay).unref();
  }

  private look(): void {
    const began = performance.now();
    const watched = [...this.watches].filter(([, { baseline }]) => baseline !== undefined);
    const sizes = this.gauge.measure(watched.map(([{ process }]) => process.pid));
    let next = AT_REST;
    this.dueAt = Infinity;
    for (const [index, [executor, watch]] of watched.entries()) {
      const size = sizes[index] ?? 0;
      // Nothing at all means that it could not be read.
      const baseline = (watch.baseline = Math.min(watch.baseline ?? size, size || Infinity));
      const used = (size - baseline > watch.limit ? this.gauge.measureExactly(executor.process.pid) : size) - baseline;
      watch.room = watch.limit - used;
      if (watch.room < 0) this.kill(executor, watch, used);
      else if (!executor.dedicated?.life || executor.dedicated.works.size > 1)
        next = Math.min(next, timeToFill(watch.room));
    }
    // A look may also have been slow because the machine is busy, and then it matters most.
    this.rest = Math.min(LATEST, REST_PER_LOOK * (performance.now() - began));
    if (watched.length > 0) this.lookWithin(next);
  }

  private kill(executor: Executor, { limit, done }: Watch, used: number): void {
    const life = executor.dedicated?.life;
    const works = life ? [life] : listedIn(executor);
    const excess = `used ${formatSize(used)}, which is more than its memory of ${formatSize(limit)}`;
    const advice = `Raise its "memory" option, or have it hold less.`;
    // Unless it is the only one that has run since the baseline, it runs again alone to find out.
    const isSure = works.length === 1 && executor.done === done;
    for (const work of works) {
      const subject = `Task ${show(work.order.spec.name)} was killed on node ${show(this.nodeName)}`;
      const [kind, message]: [AttemptFailure["kind"], string] = life
        ? ["crash", `it ${excess}. ${advice}`]
        : isSure
          ? ["fatal", `${subject}: it ${excess}. ${advice}`]
          : ["bumped", `${subject}: with other calls it ${excess}.`];
      setVerdict(work, crashed(kind, message), true);
    }
    this.warn(`Killing executor ${executor.process.pid}: ${show(works[0]?.order.spec.name)} ${excess}.`);
    this.watches.delete(executor);
    killExecutor(executor, "was killed for passing a memory limit");
  }
}
