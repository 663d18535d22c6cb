// A lock that ends with its process: a named pipe that the process keeps open. A pid cannot tell whether a process
// lives, since each container has its own pids, and the same ones at each start.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, linkSync, openSync, rmSync } from "node:fs";
import { codeOf } from "../protocol/errors.js";

/** Whether the lock is there, and the process that took it has ended. */
export function isAbandoned(path: string): boolean {
  try {
    closeSync(openSync(path, constants.O_WRONLY | constants.O_NONBLOCK));
    return false;
  } catch (error) {
    return codeOf(error) === "ENXIO";
  }
}

/** Gives what releases the lock, or undefined if a running process has it. */
export function takeLock(path: string): (() => void) | undefined {
  // It gets its name only once it is open, so that it never looks abandoned.
  const draft = `${path}.${randomUUID()}`;
  execFileSync("/bin/sh", ["-c", 'command -p mkfifo -m 600 "$0"', draft], { stdio: "pipe" });
  const fd = openSync(draft, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    if (isAbandoned(path)) rmSync(path, { force: true });
    linkSync(draft, path);
  } catch (error) {
    closeSync(fd);
    if (codeOf(error) === "EEXIST") return undefined;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  let isHeld = true;
  return () => {
    if (isHeld) closeSync(fd);
    isHeld = false;
  };
}
