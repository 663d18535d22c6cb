import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { codeOf, UsageError } from "../../protocol/errors.js";
import { takeLock } from "../../support/lock-file.js";
import { afterOurDeath } from "../../support/watchdog.js";

export interface Folder {
  path: string;
  /** Removes a temporary folder; lets go of any other. */
  release(): Promise<void>;
}

/** `dir`, made if missing and held against other processes, or else a temporary folder. */
export function claimFolder(dir: string | undefined, label: string): Folder {
  if (dir === undefined) return temporaryFolder(join(tmpdir(), `heddle-${label}-`));
  const path = resolve(dir);
  const [lockFile, pidFile] = [join(path, "heddle.lock"), join(path, "heddle.pid")];
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // Two servers on one data folder would corrupt it.
    const unlock = takeLock(lockFile);
    if (!unlock) {
      const user = existsSync(pidFile) ? `process ${readFileSync(pidFile, "utf8").trim()}` : "another process";
      throw new UsageError(`${path} is in use by ${user}: stop it, or choose another folder.`);
    }
    writeFileSync(pidFile, `${process.pid}\n`);
    return {
      path,
      release: () =>
        rm(pidFile, { force: true })
          .then(() => rm(lockFile, { force: true }))
          .finally(unlock),
    };
  } catch (error) {
    throw error instanceof UsageError ? error : unusable(path, error, "Choose another folder.");
  }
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

const unusable = (path: string, error: unknown, remedy: string): UsageError =>
  new UsageError(`Cannot keep files in ${path} (${String(codeOf(error))}). ${remedy}`);
