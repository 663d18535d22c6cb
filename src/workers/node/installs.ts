import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Millis } from "../../protocol/ids.js";
import { formatDuration, parseDuration } from "../../protocol/units.js";
import type { Log } from "../../support/log.js";
import { parsedSetting } from "../../support/settings.js";
import type { Environment } from "../../support/settings.js";
import { after } from "../../support/time.js";
import { installPackages, installTimeout } from "../npm.js";

/** For this long a failure answers for its packages, so that a job's many tasks do not each run npm. */
const FAILURE_MEMORY: Millis = 15_000;

export interface Install {
  readonly hash: string;
  /** Its own, even among installs of the same packages, so that none meets the remains of another. */
  readonly folder: string;
  readonly done: Promise<void>;
  readonly life: AbortController;
  users: number;
  hasFailed: boolean;
  cancelRemoval: (() => void) | undefined;
}

/** A node's sets of packages. Each is installed once, however many want it, and removed a while after its last use. */
export class Installs {
  private readonly installs = new Map<string, Install>();
  private readonly timeout: Millis;
  private readonly keep: Millis;
  private started = 0;

  constructor(
    private readonly folder: string,
    private readonly env: Environment,
    private readonly log: Log,
  ) {
    this.timeout = installTimeout(env);
    this.keep = parsedSetting(env, "HEDDLE_PACKAGES_KEEP", parseDuration, 3_600_000);
  }

  /** `release` is due for each call. */
  use(packages: Record<string, string>): Install {
    const hash = createHash("sha256").update(JSON.stringify(packages)).digest("hex").slice(0, 32);
    const install = this.installs.get(hash) ?? this.start(hash, packages);
    install.users++;
    if (!install.hasFailed) install.cancelRemoval?.();
    return install;
  }

  release(install: Install): void {
    if (--install.users === 0 && !install.hasFailed) this.removeAfter(this.keep, install);
  }

  /** The folders go with the node's. */
  close(): void {
    for (const install of this.installs.values()) this.forget(install);
  }

  private start(hash: string, packages: Record<string, string>): Install {
    const { env, timeout, log } = this;
    const folder = join(this.folder, `packages-${hash}-${++this.started}`);
    const life = new AbortController();
    const began = performance.now();
    const done = installPackages(folder, packages, { env, timeout, signal: life.signal });
    const install: Install = { hash, folder, done, life, users: 0, hasFailed: false, cancelRemoval: undefined };
    const names = Object.keys(packages).join(", ");
    done.then(
      () => log.info(`Installed ${names} in ${formatDuration(performance.now() - began)}.`),
      () => {
        // npm's words may have a secret, which only the code that asked can hide.
        if (!life.signal.aborted) log.warn(`Could not install ${names}. The tasks that need it fail with the reason.`);
        install.hasFailed = true;
        this.removeAfter(FAILURE_MEMORY, install);
      },
    );
    this.installs.set(hash, install);
    return install;
  }

  private removeAfter(millis: Millis, install: Install): void {
    if (install.life.signal.aborted) return;
    const remove = (): Promise<void> => rm(install.folder, { recursive: true, force: true, maxRetries: 3 });
    install.cancelRemoval?.();
    install.cancelRemoval = after(millis, () => {
      this.forget(install);
      install.done.then(remove, remove).catch(() => {});
    });
  }

  private forget({ hash, life, cancelRemoval }: Install): void {
    this.installs.delete(hash);
    cancelRemoval?.();
    life.abort();
  }
}
