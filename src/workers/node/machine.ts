// Measures the machine that a node runs on.
import { statfsSync } from "node:fs";
import { cpus, freemem, totalmem } from "node:os";
import type { Usage } from "../../protocol/usage.js";
import { readProc } from "./resident.js";

type Counters = Usage["network"] & { at: number; cpus: number; busy: number; idle: number };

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

function readCounters(): Counters {
  const all = cpus();
  return {
    ...trafficIn(readProc("net/dev")),
    at: performance.now(),
    cpus: all.length,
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
  private last = readCounters();

  constructor(private readonly folder: string) {}

  /** Rates are since the last call. */
  measure(): Pick<Usage, "cpu" | "memory" | "disk" | "network"> {
    const { last } = this;
    const now = (this.last = readCounters());
    // A counter falls when a CPU or an interface goes away.
    const rise = (name: keyof Counters): number => Math.max(0, now[name] - last[name]);
    const rate = (name: keyof Counters): number => Math.round((1000 * rise(name)) / (rise("at") || 1));
    const busy = rise("busy") / (rise("busy") + rise("idle") || 1);
    return {
      cpu: { used: Math.round(100 * busy * now.cpus) / 100, total: now.cpus },
      memory: { used: Math.max(0, totalmem() - freemem()), total: totalmem() },
      disk: diskOf(this.folder),
      network: { received: rate("received"), sent: rate("sent") },
    };
  }
}
