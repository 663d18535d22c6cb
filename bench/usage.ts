// What a process has used so far.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

/** Linux reports CPU time in hundredths of a second, whatever its kernel's tick. */
const TICKS_PER_SECOND = 100;

const ps = (field: string, pid: number): string =>
  execFileSync("ps", ["-o", `${field}=`, "-p", `${pid}`], { encoding: "utf8" });

export function usageOf(pid: number): { cpuSeconds: number; rssKiB: number } {
  // Linux's ps rounds CPU time to whole seconds.
  if (!existsSync(`/proc/${pid}/stat`)) {
    const parts = ps("time", pid).split(":");
    return { cpuSeconds: parts.reduce((total, part) => 60 * total + Number(part), 0), rssKiB: Number(ps("rss", pid)) };
  }
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const afterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [user, system] = afterName.slice(11);
  const rss = /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return { cpuSeconds: (Number(user) + Number(system)) / TICKS_PER_SECOND, rssKiB: Number(rss) };
}
