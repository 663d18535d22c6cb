import { Worker } from "node:worker_threads";
import { ERROR_CLASSES } from "../../protocol/errors.js";
import { createLog } from "../../support/log.js";
import { packageFile } from "../../support/package.js";
import { announceReady, onStopSignal } from "./daemon.js";
import type { ReplicaNews, SchedulerFlags } from "./replica-thread.js";

/**
 * Most rows live for a few commits. Node's default of 48 would copy them twice and promote them, which costs a busy
 * replica an eighth of its time. A running process can set this only for a new thread.
 */
const YOUNG_GENERATION_MB = 192;

/** HTTP is served from this thread, so that reading takes no time from scheduling. It ends with the process. */
async function begin(flags: SchedulerFlags, replica: string): Promise<void> {
  if (flags.http !== undefined) {
    const log = await createLog("http", flags.logLevel, flags.logFile);
    const { serveCluster } = await import("../../cluster/serve-http.js");
    const { url } = await serveCluster(flags.httpHost, flags.http, replica, log, flags.httpBehindProxy);
    log.info(`The dashboard and the API are at ${url}.`);
  }
  announceReady(flags);
}

export function scheduler(flags: SchedulerFlags): Promise<void> {
  const thread = new Worker(packageFile("dist/cli/daemons/replica-thread.js"), {
    workerData: flags,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
  });
  return new Promise((resolve, reject) => {
    let failure: unknown;
    const stop = (): void => thread.postMessage("stop");
    thread.on("error", reject).on("message", (news: ReplicaNews) => {
      if (news.type === "failed") return reject(new ERROR_CLASSES[news.code](news.message));
      if (news.type === "stopped") return failure ? reject(failure) : resolve();
      onStopSignal(stop);
      begin(flags, news.replica).catch((error: unknown) => {
        failure = error;
        stop();
      });
    });
  });
}
