import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { findNodeQueues, nodeQueueName, openQueue, removeQueue, sendParcel } from "../broker/bullmq.js";
import type { Parcel } from "../broker/bullmq.js";
import type { Effects } from "../handlers/outbox.js";
import { messageOf } from "../protocol/errors.js";
import type { Address } from "../protocol/ids.js";
import { packOnce } from "../protocol/wire.js";
import type { Tables } from "../state/tables.js";
import type { PartitionKeys } from "../store/keys.js";
import type { Log } from "../support/log.js";
import { TIDY_INTERVAL } from "./janitor.js";

/** Takes committed orders to the nodes' queues. It waits for nothing: what does not arrive is sent again. */
export class Relay {
  private readonly queues = new Map<Address, Queue<Parcel>>();
  private tidyAt = 0;
  private readonly complain = (error: unknown): void => this.log.warn(`A node's queue failed: ${messageOf(error)}`);

  constructor(
    private readonly redis: Redis,
    private readonly keys: PartitionKeys,
    private readonly log: Log,
  ) {}

  deliver({ orders, departed }: Effects, tables: Tables): void {
    if (tables.now >= this.tidyAt) {
      this.tidyAt = tables.now + TIDY_INTERVAL;
      this.tidy(tables).catch(this.complain);
    }
    for (const { address, frame } of orders) {
      sendParcel(this.queueOf(address), this.keys.partition, packOnce(frame)).catch(this.complain);
    }
    for (const { address, role } of departed) if (role === "node") this.remove(address).catch(this.complain);
  }

  close(): void {
    for (const queue of this.queues.values()) queue.close().catch(() => {});
  }

  /** Removes dead nodes' queues that an earlier holder has left, or has written to after it lost the lock. */
  private async tidy(tables: Tables): Promise<void> {
    for await (const address of findNodeQueues(this.redis, this.keys.cluster, this.keys.partition)) {
      if (!tables.addresses.has(address)) await this.remove(address);
    }
  }

  private queueOf(address: Address): Queue<Parcel> {
    let queue = this.queues.get(address);
    if (!queue) {
      this.queues.set(
        address,
        (queue = openQueue(this.redis, this.keys.cluster, nodeQueueName(this.keys.partition, address))),
      );
    }
    return queue;
  }

  private async remove(address: Address): Promise<void> {
    await this.queues.get(address)?.close();
    this.queues.delete(address);
    await removeQueue(this.redis, this.keys.cluster, nodeQueueName(this.keys.partition, address));
  }
}
