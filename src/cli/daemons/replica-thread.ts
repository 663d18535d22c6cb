// The thread in which `heddle scheduler` runs its replica. Any message tells it to stop.
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { type ErrorCode, HeddleError } from "../../protocol/errors.js";
import type { DumpOptions } from "../../replica/dumps/dumper.js";
import { Replica } from "../../replica/replica.js";
import type { Algorithm } from "../../state/policy.js";
import { createLog } from "../../support/log.js";
import { readPolicy } from "../../config/policy.js";
import { readSettings } from "../../config/settings.js";
import type { DaemonFlags } from "./daemon.js";

export type SchedulerFlags = DaemonFlags &
  DumpOptions & {
    algorithm: Algorithm;
    untilIdle?: boolean;
    config?: string;
    http?: number;
    httpHost: string;
    httpBehindProxy?: boolean;
  };
export type ReplicaNews =
  { type: "ready"; replica: string } | { type: "stopped" } | { type: "failed"; code: ErrorCode; message: string };

function tell(news: ReplicaNews): void {
  parentPort?.postMessage(news);
}

async function run(flags: SchedulerFlags): Promise<void> {
  const settings = readSettings(process.env);
  const policy = readPolicy(process.env, flags.algorithm);
  const replica = await Replica.start(
    settings,
    policy,
    await createLog("scheduler", flags.logLevel, flags.logFile),
    flags.config,
    flags,
  );
  const stopping = new AbortController();
  parentPort?.once("message", () => stopping.abort());
  try {
    tell({ type: "ready", replica: replica.id });
    await Promise.race([
      flags.untilIdle ? replica.idle(stopping.signal) : once(stopping.signal, "abort"),
      replica.failed,
    ]);
  } finally {
    await replica.stop();
  }
}

try {
  await run(workerData as SchedulerFlags);
  tell({ type: "stopped" });
} catch (error) {
  // Its class would not cross to the other thread.
  if (!(error instanceof HeddleError)) throw error;
  tell({ type: "failed", code: error.code, message: error.message });
}
