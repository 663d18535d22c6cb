// Kills an executor before the node's cgroup is full. The kernel would too, but in Kubernetes it kills the whole container.
import type { Millis } from "../../../protocol/ids.js";
import { formatSize, MIB } from "../../../protocol/units.js";
import type { Cgroup } from "../../../support/cgroup.js";
import { SOONEST, timeToFill } from "./memory.js";
import type { Gauge } from "./resident.js";
import { type Executor, isIdle, killExecutor } from "../work.js";

/** More than a process can fill between two looks. */
const LEAST_RESERVE = 96 * MIB;

function reserveOf(total: number): number {
  return Math.min(total / 4, Math.max(total / 20, LEAST_RESERVE));
}

export class PressureGuard {
  private timer: NodeJS.Timeout | undefined;
  private victim: Executor | undefined;

  constructor(
    private readonly cgroup: Cgroup,
    private readonly gauge: Gauge,
    private readonly executors: ReadonlySet<Executor>,
    private readonly warn: (message: string) => void,
  ) {}

  /** Call when an executor has started. It goes on for as long as there is one. */
  start(): void {
    if (!this.timer) this.lookIn(SOONEST);
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private lookIn(delay: Millis): void {
    this.timer = setTimeout(() => this.look(), Math.max(SOONEST, delay)).unref();
  }

  private look(): void {
    this.timer = undefined;
    const use = this.executors.size > 0 ? this.cgroup.memoryUse() : undefined;
    if (!use) return;
    const room = use.total - reserveOf(use.total) - use.used;
    // The last one's memory counts until it has exited.
    if (room < 0 && (this.victim?.process.hasExited ?? true)) this.makeRoom(use.used, use.total);
    this.lookIn(timeToFill(room));
  }

  /** Idle executors cost no task anything, so they go first. The largest goes too if they do not free enough. */
  private makeRoom(used: number, total: number): void {
    const executors = [...this.executors];
    const sizes = this.gauge.measure(executors.map(({ process }) => process.pid));
    const bySize = executors.map((executor, index) => ({ executor, size: sizes[index] ?? 0 }));
    bySize.sort((a, b) => b.size - a.size);
    const idle = bySize.filter(({ executor }) => isIdle(executor));
    const idleSize = idle.reduce((sum, { size }) => sum + size, 0);
    const victims = idleSize > used + reserveOf(total) - total ? idle : [...idle, ...bySize.slice(0, 1)];
    for (const { executor, size } of victims) {
      const why = `with ${formatSize(size)}, as its node had used ${formatSize(used)} of the ${formatSize(total)} that its cgroup allows`;
      this.warn(`Killing executor ${executor.process.pid} ${why}.`);
      this.victim = executor;
      killExecutor(executor, `was killed ${why} (give tasks a "memory", so that fewer run at once)`);
    }
  }
}
