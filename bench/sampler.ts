// The CPU time and the memory of all that this process has started, over time. It needs Linux.
import { readdirSync, readFileSync } from "node:fs";

const INTERVAL = 200;
const MILLIS_PER_TICK = 10;
const PAGE = 4096;

interface Sample {
  at: number;
  cpuMillis: number;
  bytes: number;
}

function statOf(pid: string): number[] | undefined {
  try {
    return readFileSync(`/proc/${pid}/stat`, "latin1")
      .replace(/^.*\) /s, "")
      .split(" ")
      .map(Number);
  } catch {
    return undefined;
  }
}

export class Sampler {
  private readonly samples: Sample[] = [];
  /** A process that has ended keeps its time. */
  private readonly ticks = new Map([[`${process.pid}`, 0]]);
  private readonly strangers = new Set<string>();
  private readonly timer = setInterval(() => this.sample(), INTERVAL).unref();

  /** Undefined where there is no /proc. Memory that processes share is counted for each. */
  between(from: number, to: number): { cpuMillis: number; peakBytes: number } | undefined {
    const cpuAt = (time: number): number => {
      const next = this.samples.findIndex(({ at }) => at >= time);
      const [before, after = before] = [this.samples.at(next < 0 ? -1 : Math.max(0, next - 1))!, this.samples[next]];
      return (
        before.cpuMillis +
        ((after.cpuMillis - before.cpuMillis) * (time - before.at)) / (after.at - before.at || Infinity)
      );
    };
    const near = this.samples.filter(({ at }) => at > from - INTERVAL && at < to + INTERVAL);
    return near.length > 0
      ? { cpuMillis: cpuAt(to) - cpuAt(from), peakBytes: Math.max(...near.map(({ bytes }) => bytes)) }
      : undefined;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private sample(): void {
    if (process.platform !== "linux") return;
    let bytes = 0;
    for (const pid of readdirSync("/proc")) {
      const stat = /^\d+$/.test(pid) && pid !== `${process.pid}` && !this.strangers.has(pid) && statOf(pid);
      if (!stat) continue;
      if (!this.ticks.has(pid) && !this.ticks.has(`${stat[1]}`)) {
        this.strangers.add(pid);
        continue;
      }
      this.ticks.set(pid, stat[11]! + stat[12]!);
      bytes += PAGE * stat[21]!;
    }
    this.samples.push({
      at: Date.now(),
      cpuMillis: MILLIS_PER_TICK * [...this.ticks.values()].reduce((a, b) => a + b),
      bytes,
    });
  }
}
