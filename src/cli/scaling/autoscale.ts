import { Machines } from "../../autoscaler/machines.js";
import { runAutoscaler } from "../../autoscaler/run.js";
import { withInspector } from "../../cluster/admin/session.js";
import type { Millis } from "../../protocol/ids.js";
import { createLog } from "../../support/log.js";
import { announceReady, type DaemonFlags, untilStopped } from "../daemons/daemon.js";
import { readScaling, type TypeFlags } from "./node-types.js";

interface AutoscaleFlags extends DaemonFlags, TypeFlags {
  partition: string;
  every: Millis;
  dir?: string;
  down?: boolean;
}

export async function autoscale(file: string | undefined, flags: AutoscaleFlags): Promise<void> {
  const { warnings, ...declared } = readScaling(file, flags);
  const scaling = flags.down ? { ...declared, max: 0 } : declared;
  const log = await createLog("autoscaler", flags.logLevel, flags.logFile);
  for (const warning of warnings) log.warn(`${file}: ${warning}`);
  return withInspector(async (inspector) => {
    const partition = await inspector.partition(flags.partition);
    const machines = new Machines(partition, flags.dir);
    announceReady(flags);
    await untilStopped((stop) => runAutoscaler({ partition, scaling, inspector, machines, log }, flags, stop));
    machines.close();
  });
}
