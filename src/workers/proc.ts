import { readSystemFile } from "../support/files.js";

/** The fields of /proc/PID/stat from its third on: the state, the parent, the process group, and more. */
export function statOf(pid: string): string[] {
  const stat = readSystemFile("/proc", pid, "stat");
  // The command's name comes before, and may have any character.
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}
