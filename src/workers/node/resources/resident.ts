// Measures the resident memory of process groups.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import type { Millis } from "../../../protocol/ids.js";
import { KIB } from "../../../protocol/units.js";
import { readSystemFile } from "../../../support/files.js";
import { statOf } from "../../proc.js";

/** A pid may have gone to another process between two looks, so now and then all are read again. */
const FORGET_AFTER: Millis = 60_000;

export interface Gauge {
  /** Bytes for each group. Processes that began in the last `staleness` may be left out. */
  measure(groups: number[], staleness?: Millis): number[];
  /** Slow, but it counts once what forked processes have in common. */
  measureExactly(group: number): number;
}

/** Pages of files are left out where the kernel tells them apart, since it can drop those. */
function bytesIn(text: string, own: RegExp, all: RegExp): number | undefined {
  const found = [own, all].map((fields) => [...text.matchAll(fields)]).find(({ length }) => length > 0);
  return found?.reduce((sum, [, kib]) => sum + Number(kib) * KIB, 0);
}

function residentOf(pid: string): number {
  return bytesIn(readSystemFile("/proc", pid, "status"), /^Rss(?:Anon|Shmem):\s*(\d+)/gm, /^VmRSS:\s*(\d+)/gm) ?? 0;
}

function shareOf(pid: string): number {
  const rollup = readSystemFile("/proc", pid, "smaps_rollup");
  return bytesIn(rollup, /^Pss_(?:Anon|Shmem):\s*(\d+)/gm, /^Pss:\s*(\d+)/gm) ?? residentOf(pid);
}

function groupOf(pid: string): number {
  return Number(statOf(pid)[2]);
}

class ProcGauge implements Gauge {
  private groups = new Map<string, number>();
  private listedAt: Millis = -Infinity;
  private forgottenAt: Millis = 0;

  measure(groups: number[], staleness: Millis = 0): number[] {
    if (groups.length > 0 && performance.now() - this.listedAt >= staleness) this.list();
    return groups.map((group) => this.sum(group, residentOf));
  }

  measureExactly(group: number): number {
    this.list();
    return this.sum(group, shareOf);
  }

  private sum(group: number, sizeOf: (pid: string) => number): number {
    const leader = String(group);
    let bytes = sizeOf(leader);
    // A member may have left since, to lead a group of its own.
    for (const [pid, its] of this.groups)
      if (its === group && pid !== leader && groupOf(pid) === group) bytes += sizeOf(pid);
    return bytes;
  }

  private list(): void {
    this.listedAt = performance.now();
    if (this.listedAt - this.forgottenAt > FORGET_AFTER) {
      this.forgottenAt = this.listedAt;
      this.groups.clear();
    }
    try {
      const pids = readdirSync("/proc").filter((name) => Number(name) > 0);
      this.groups = new Map(pids.map((pid) => [pid, this.groups.get(pid) || groupOf(pid)]));
    } catch {
      // It is out of descriptors for now, so the last list stands.
    }
  }
}

/** For systems without /proc. */
export class PsGauge implements Gauge {
  private sizes = new Map<number, number>();
  private listedAt: Millis = -Infinity;

  measure(groups: number[], staleness: Millis = 0): number[] {
    if (groups.length > 0 && performance.now() - this.listedAt >= staleness) this.list();
    return groups.map((group) => this.sizes.get(group) ?? 0);
  }

  measureExactly(group: number): number {
    return this.measure([group])[0] ?? 0;
  }

  private list(): void {
    this.listedAt = performance.now();
    try {
      const table = execFileSync("ps", ["-A", "-o", "pgid=", "-o", "rss="], { encoding: "latin1", timeout: 2000 });
      this.sizes = new Map();
      for (const [, group, kib] of table.matchAll(/(\d+) +(\d+)/g))
        this.sizes.set(Number(group), (this.sizes.get(Number(group)) ?? 0) + Number(kib) * KIB);
    } catch {
      // It cannot start a process for now, so the last list stands.
    }
  }
}

export function openGauge(): Gauge {
  return existsSync("/proc/self/status") ? new ProcGauge() : new PsGauge();
}
