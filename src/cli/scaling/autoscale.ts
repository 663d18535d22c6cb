// `heddle autoscale`: takes the partition's autoscaler lock, and runs rounds while it has it.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { messageOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { PartitionKeys } from "../../store/keys.js";
import { Lease } from "../../store/lease.js";
import { createLog } from "../../support/log.js";
import { pause, tryWithin } from "../../support/time.js";
import { announceReady, untilStopped } from "../daemon.js";
import type { DaemonFlags } from "../daemon.js";
import { counted } from "../format.js";
import { withInspector } from "../session.js";
import { Autoscaler } from "./autoscaler.js";
import type { Surroundings } from "./autoscaler.js";
import { Machines } from "./machines.js";
import { Roster } from "./roster.js";
import { readScaling } from "./settings.js";
import type { TypeFlags } from "./settings.js";

const RELEASE_TIMEOUT: Millis = 1000;

interface AutoscaleFlags extends DaemonFlags, TypeFlags {
  partition: string;
  every: Millis;
  dir?: string;
  down?: boolean;
}

async function serve(on: Surroundings, { every, down }: AutoscaleFlags, stop: AbortSignal): Promise<void> {
  const { partition, inspector, log, machines } = on;
  const redis = inspector.source.services?.redis as Redis;
  // No partition's name has a dot, so these keys are nobody else's.
  const keys = new PartitionKeys(inspector.source.cluster, `${partition}.autoscaler`);
  const id = randomUUID();
  let lease: Lease | null = null;
  let autoscaler: Autoscaler | undefined;
  let lastProblem: string | undefined;
  const complain = (problem: string | undefined): void => {
    if (problem && problem !== lastProblem) log.warn(problem);
    lastProblem = problem;
  };
  for (; !stop.aborted; await pause(every, stop)) {
    try {
      if (!lease || lease.signal.aborted) {
        autoscaler = undefined;
        lease = await Lease.acquire(redis, keys, id);
      }
      if (!lease) {
        complain(`Another autoscaler has partition ${partition}, so this one stands by.`);
        continue;
      }
      if (!autoscaler) {
        autoscaler = new Autoscaler(on, lease, await Roster.load(redis, lease));
        log.info(`Scaling partition ${partition}. The output of its commands is in ${machines.folder}.`);
      }
      await autoscaler.round();
      complain(undefined);
      if (down && autoscaler.roster.entries.size === 0) break;
    } catch (error) {
      complain(`Scaling waits. ${messageOf(error)}`);
    }
  }
  const left = autoscaler?.roster.entries.size;
  if (left) log.info(`It leaves ${counted(left, "node")} running. The same command with --down stops them.`);
  if (lease) await tryWithin(RELEASE_TIMEOUT, lease.release());
}

export async function autoscale(file: string | undefined, flags: AutoscaleFlags): Promise<number> {
  const { warnings, ...declared } = readScaling(file, flags);
  const scaling = flags.down ? { ...declared, max: 0 } : declared;
  const log = await createLog("autoscaler", flags.logLevel, flags.logFile);
  for (const warning of warnings) log.warn(`${file}: ${warning}`);
  return withInspector(async (inspector) => {
    const partition = await inspector.partition(flags.partition);
    const machines = new Machines(partition, flags.dir);
    announceReady(flags);
    await untilStopped((stop) => serve({ partition, scaling, inspector, machines, log }, flags, stop));
    machines.close();
    return 0;
  });
}
