// Takes the partition's autoscaler lock, and runs rounds while it has it.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { PartitionKeys } from "../store/keys.js";
import { Lease } from "../store/lease.js";
import { pause, tryWithin } from "../support/time.js";
import { counted } from "../protocol/format.js";
import { Autoscaler, type AutoscalerContext } from "./autoscaler.js";
import { Roster } from "./roster.js";

const RELEASE_TIMEOUT: Millis = 1000;

/** With `down`, it returns once it has no nodes. */
export async function runAutoscaler(
  on: AutoscalerContext,
  { every, down }: { every: Millis; down?: boolean },
  stop: AbortSignal,
): Promise<void> {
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
