// A driver's heartbeat. It runs as a worker thread, so that a driver that computes is not taken for dead.
import { parentPort, workerData } from "node:worker_threads";
import type { Address, Millis, SenderId } from "../protocol/ids.js";
import type { Beat } from "../protocol/messages.js";
import { pack } from "../protocol/wire/wire.js";
import { PartitionKeys } from "../store/keys.js";
import { sendToInbox } from "../store/partition.js";
import { carryingHeartbeats, createRedis } from "../store/redis.js";
import { shardOf } from "../store/shards.js";
import { pause } from "../support/time.js";

export interface BeatData {
  redisUrl: string;
  cluster: string;
  partition: string;
  sender: SenderId;
  address: Address;
  heartbeat: Millis;
  /** The driver's handled batch and confirmed frame. */
  progress: Float64Array;
}

async function beat({ redisUrl, cluster, partition, sender, address, heartbeat, progress }: BeatData): Promise<void> {
  const keys = new PartitionKeys(cluster, partition);
  const redis = carryingHeartbeats(shardOf(createRedis(redisUrl, "patient"), keys));
  parentPort?.postMessage("beating");
  for (;;) {
    const [handled = 0, confirmed = 0] = progress;
    const envelope: Beat = { kind: "beat", sender, address, handled, confirmed };
    await Promise.allSettled([sendToInbox(redis, keys, pack(envelope)), pause(heartbeat)]);
  }
}

void beat(workerData as BeatData);
