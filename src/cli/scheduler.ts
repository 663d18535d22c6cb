import { once } from "node:events";
import { Replica } from "../replica/replica.js";
import type { Algorithm } from "../state/tables.js";
import { createLog } from "../support/log.js";
import { readPolicy } from "../support/policy.js";
import { readSettings } from "../support/settings.js";
import { announceReady, onStopSignal } from "./daemon.js";
import type { DaemonFlags } from "./daemon.js";

export async function scheduler(flags: DaemonFlags & { algorithm: Algorithm; untilIdle?: boolean }): Promise<number> {
  const settings = readSettings(process.env);
  const policy = readPolicy(process.env, flags.algorithm);
  const replica = await Replica.start(settings, policy, await createLog("scheduler", flags.logLevel, flags.logFile));
  const stopping = new AbortController();
  onStopSignal(() => stopping.abort());
  try {
    announceReady(flags);
    await Promise.race([
      flags.untilIdle ? replica.idle(stopping.signal) : once(stopping.signal, "abort"),
      replica.failed,
    ]);
    return 0;
  } finally {
    await replica.stop();
  }
}
