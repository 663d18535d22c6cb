// What this process may use: the machine's CPUs and memory, or less if its cgroup or one above it says so.
import { availableParallelism, totalmem } from "node:os";
import { dirname, join, relative } from "node:path";
import type { Millis } from "../protocol/ids.js";
import { readSystemFile as read } from "./files.js";

/** No limit is "max", -1, or a missing file. */
function limitIn(text = ""): number {
  return Number(text) > 0 ? Number(text) : Infinity;
}

function fieldIn(table: string, name: string): number {
  return Number(new RegExp(`^${name} (\\d+)$`, "m").exec(table)?.[1] ?? 0);
}

/** The folders of this process's cgroup for a controller, and of those above it as far as they are mounted. */
function foldersOf(controller: string, proc: string): string[] {
  const groups = [...read(proc, "cgroup").matchAll(/^\d+:([^:]*):(.*)$/gm)];
  // Version 1 has a hierarchy for each controller. Version 2 has one with no name for the others.
  const named = groups.find(([, names = ""]) => names.split(",").includes(controller));
  const path = (named ?? groups.find(([, names]) => names === ""))?.[2];
  if (path === undefined) return [];
  const mounts = read(proc, "mountinfo").matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm);
  for (const [, root = "", point = "", type, options = ""] of mounts) {
    const below = relative(root, path);
    if (below.startsWith("..") || (named ? !options.split(",").includes(controller) : type !== "cgroup2")) continue;
    const folders = [point];
    for (let rest = below || "."; rest !== "."; rest = dirname(rest)) folders.splice(-1, 0, join(point, rest));
    return folders;
  }
  return [];
}

function quotaOf(folder: string): number {
  const v2 = read(folder, "cpu.max");
  const [quota, period] = v2 ? v2.split(" ") : [read(folder, "cpu.cfs_quota_us"), read(folder, "cpu.cfs_period_us")];
  return limitIn(quota) / (Number(period) || 1);
}

function memoryLimitOf(folder: string): number {
  return limitIn(read(folder, "memory.max") || read(folder, "memory.limit_in_bytes"));
}

/** Cached files are left out, since the kernel drops those before it kills. */
function memoryUsedIn(folder: string): number {
  const stat = read(folder, "memory.stat");
  const fields = stat.includes("total_rss") ? ["total_rss", "total_shmem"] : ["anon", "shmem"];
  return fields.reduce((sum, name) => sum + fieldIn(stat, name), 0);
}

export class Cgroup {
  /** In CPUs, and Infinity if there is none. */
  readonly quota: number;
  private readonly accounts: string | undefined;
  private readonly memoryLimits: { folder: string; total: number }[];

  /** `proc` is this process's folder in /proc. */
  constructor(proc = "/proc/self") {
    this.quota = Math.min(...foldersOf("cpu", proc).map(quotaOf));
    this.accounts = foldersOf("cpuacct", proc)[0];
    this.memoryLimits = foldersOf("memory", proc)
      .map((folder) => ({ folder, total: memoryLimitOf(folder) }))
      .filter(({ total }) => total < totalmem());
  }

  /** Whole, and at least one, or an ordinary task would fit nowhere. */
  get cpus(): number {
    return Math.max(1, Math.floor(Math.min(availableParallelism(), this.quota)));
  }

  get memory(): number {
    return Math.min(totalmem(), ...this.memoryLimits.map(({ total }) => total));
  }

  /** What its processes have used so far. */
  cpuTime(): Millis {
    if (this.accounts === undefined) return 0;
    const nanos = read(this.accounts, "cpuacct.usage");
    return nanos ? Number(nanos) / 1e6 : fieldIn(read(this.accounts, "cpu.stat"), "usage_usec") / 1000;
  }

  /** Of the limit that has the least room left. Undefined if none is below the machine's memory. */
  memoryUse(): { used: number; total: number } | undefined {
    return this.memoryLimits
      .map(({ folder, total }) => ({ used: memoryUsedIn(folder), total }))
      .sort((a, b) => a.total - a.used - (b.total - b.used))[0];
  }
}
