import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { codeOf, UsageError } from "../../protocol/errors.js";
import { afterOurDeath } from "./watchdog.js";

export interface Folder {
  path: string;
  /** Removes a temporary folder; lets go of any other. */
  release(): Promise<void>;
}

/** `dir`, made if missing and held against other processes, or else a temporary folder. */
export function claimFolder(dir: string | undefined, label: string): Folder {
  if (dir === undefined) return temporaryFolder(join(tmpdir(), `heddle-${label}-`));
  const path = resolve(dir);
  const lockFile = join(path, "heddle.pid");
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    lock(lockFile);
  } catch (error) {
    throw error instanceof UsageError ? error : unusable(path, error, "Choose another folder.");
  }
  return { path, release: () => rm(lockFile, { force: true }) };
}

/** A new folder that is removed even if this process is killed, unless `keep` is called. */
export function temporaryFolder(prefix: string): Folder & { keep(): void } {
  let path: string;
  try {
    mkdirSync(dirname(prefix), { recursive: true });
    path = resolve(mkdtempSync(prefix));
  } catch (error) {
    throw unusable(dirname(prefix), error, "Make it writable.");
  }
  // The pause lets the processes that write there die first.
  const keep = afterOurDeath('sleep 1; rm -rf -- "$1"', path);
  return {
    path,
    keep,
    async release() {
      await rm(path, { recursive: true, force: true, maxRetries: 5 });
      keep();
    },
  };
}

// Two servers on one data folder would corrupt it.
function lock(file: string): void {
  for (;;) {
    try {
      return writeFileSync(file, `${process.pid}\n`, { flag: "wx" });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    const holder = Number(readFileSync(file, "utf8"));
    if (holder > 0 && isAlive(holder)) {
      throw new UsageError(
        `${dirname(file)} is in use by process ${holder}: stop it, choose another folder, ` +
          `or delete ${file} if that process is not heddle.`,
      );
    }
    rmSync(file, { force: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

const unusable = (path: string, error: unknown, remedy: string): UsageError =>
  new UsageError(`Cannot keep files in ${path} (${String(codeOf(error))}). ${remedy}`);
