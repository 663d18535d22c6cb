// Keeps the cluster's configuration in step with the file that a replica was started with.
import { stat } from "node:fs/promises";
import type { Redis } from "ioredis";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { publishConfig } from "../store/config.js";
import type { Log } from "../support/log.js";
import { loadTenantFile } from "../config/tenant-file/load.js";
import { pause } from "../support/time.js";

const POLL: Millis = 500;

async function stampOf(path: string): Promise<string> {
  const { ino, size, mtimeMs, ctimeMs } = (await stat(path).catch(() => undefined)) ?? {};
  return [ino, size, mtimeMs, ctimeMs].join();
}

export class ConfigWatch {
  private checksum = "";
  private stamp = "";

  /** `redis` must be patient. */
  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
    private readonly path: string,
    private readonly log: Log,
  ) {}

  /** Throws if the file is invalid now. Later, an invalid one leaves the last in force. */
  async start(signal: AbortSignal): Promise<void> {
    this.stamp = await stampOf(this.path);
    await this.publish(true);
    void this.watch(signal);
  }

  /** It polls, since editors and mounted volumes replace a file rather than write to it. */
  private async watch(signal: AbortSignal): Promise<void> {
    let last = this.stamp;
    for (await pause(POLL, signal); !signal.aborted; await pause(POLL, signal)) {
      const stamp = await stampOf(this.path);
      // One that is still changing may be half written, and valid all the same.
      const isSettled = stamp === last;
      last = stamp;
      if (!isSettled || stamp === this.stamp) continue;
      this.stamp = stamp;
      await this.publish(false).catch((error: unknown) => {
        if (!(error instanceof UsageError)) this.stamp = "";
        this.log.error(`The tenant file in force stays. ${messageOf(error)}`);
      });
    }
  }

  private async publish(isStart: boolean): Promise<void> {
    const { redis, cluster, path, log } = this;
    const file = loadTenantFile(path);
    if (file.checksum === this.checksum) return;
    const { verdict } = await publishConfig(redis, cluster, file, isStart);
    this.checksum = file.checksum;
    if (verdict === "outdated")
      return log.warn(
        `${path} is older than the tenant file in force, which stays. "heddle config apply" would replace that.`,
      );
    for (const warning of file.warnings) log.warn(`${path}: ${warning}`);
  }
}
