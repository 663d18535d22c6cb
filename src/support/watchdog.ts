import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/**
 * Runs a shell script once this process is gone, even by kill -9: the end of a pipe is the only notice of that.
 * Returns a function that calls it off.
 */
export function afterOurDeath(script: string, ...args: string[]): () => void {
  const watchdog = spawn("/bin/sh", ["-c", `read _; ${script}`, "heddle-watchdog", ...args], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watchdog.on("error", () => {}); // Only a safety net: the ordinary cleanup does not depend on it.
  watchdog.unref();
  (watchdog.stdin as Socket | null)?.unref();
  return () => void watchdog.kill("SIGKILL");
}
