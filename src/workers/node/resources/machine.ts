// Measures the machine that a node runs on, or its cgroup where that allows less.
import { statfsSync } from "node:fs";
import { cpus, freemem, totalmem } from "node:os";
import type { Usage } from "../../../protocol/usage.js";
import type { Cgroup } from "../../../support/cgroup.js";
import { readSystemFile } from "../../../support/files.js";

type Counters = Usage["network"] & { at: number; cpus: number; busy: number; idle: number; cpuTime: number };

/** The bytes that have passed all interfaces but loopback, from the text of /proc/net/dev. */
export function trafficIn(table: string): Usage["network"] {
  const traffic = { received: 0, sent: 0 };
  for (const [, name, numbers = ""] of table.matchAll(/^\s*(\S+):\s*(\d.*)$/gm)) {
    if (name === "lo") continue;
    const columns = numbers.split(/\s+/).map(Number);
    traffic.received += columns[0] || 0;
    traffic.sent += columns[8] || 0;
  }
  return traffic;
}

function readCounters(cgroup: Cgroup): Counters {
  const all = cpus();
  return {
    ...trafficIn(readSystemFile("/proc/net/dev")),
    at: performance.now(),
    cpus: all.length,
    cpuTime: cgroup.cpuTime(),
    busy: all.reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0),
    idle: all.reduce((sum, { times }) => sum + times.idle, 0),
  };
}

function diskOf(folder: string): Usage["disk"] {
  try {
    const { blocks, bavail, bsize } = statfsSync(folder);
    return { used: Math.max(0, blocks - bavail) * bsize, total: blocks * bsize };
  } catch {
    return { used: 0, total: 0 };
  }
}

export class Machine {
  private last: Counters;

  constructor(
    private readonly folder: string,
    private readonly cgroup: Cgroup,
  ) {
    this.last = readCounters(cgroup);
  }

  /** Rates are since the last call. */
  measure(): Pick<Usage, "cpu" | "memory" | "disk" | "network"> {
    const { last, cgroup } = this;
    const now = (this.last = readCounters(cgroup));
    // A counter falls when a CPU or an interface goes away.
    const rise = (name: keyof Counters): number => Math.max(0, now[name] - last[name]);
    const rate = (name: keyof Counters): number => Math.round((1000 * rise(name)) / (rise("at") || 1));
    const busy = rise("busy") / (rise("busy") + rise("idle") || 1);
    const [used, total] =
      cgroup.quota < now.cpus ? [rise("cpuTime") / (rise("at") || 1), cgroup.quota] : [busy * now.cpus, now.cpus];
    return {
      cpu: { used: Math.min(total, Math.round(100 * used) / 100), total },
      memory: cgroup.memoryUse() ?? { used: Math.max(0, totalmem() - freemem()), total: totalmem() },
      disk: diskOf(this.folder),
      network: { received: rate("received"), sent: rate("sent") },
    };
  }
}
