import type { Millis } from "../protocol/ids.js";
import { DeadLetters } from "../store/dead-letters.js";
import { Replication, unconfirmed } from "../store/durability.js";
import type { PartitionKeys } from "../store/keys.js";
import type { S3Blobs } from "../store/s3/blobs.js";
import { within } from "../support/time.js";
import { NotFound } from "./errors.js";
import type { Source } from "./source.js";

const REPLICATION_TIMEOUT: Millis = 30_000;

/** What routes need besides a leader: Redis and S3. */
export class RouteServices {
  private replication: Replication | undefined;

  constructor(private readonly source: Source) {}

  get store(): NonNullable<Source["services"]> {
    if (this.source.services) return this.source.services;
    throw new NotFound(`An embedded cluster has no producers: start one that has with "heddle up".`);
  }

  blobs(): Promise<S3Blobs> {
    return this.store.blobs();
  }

  /** Resolves once what Redis has now would outlast a failover: of the partition with these `keys`, or else of all. */
  async replicated(keys?: PartitionKeys): Promise<void> {
    if (!this.source.services) return;
    const replication = (this.replication ??= new Replication(this.store.redis, this.source.cluster));
    const waited = (keys ? replication.of(keys).confirm() : replication.confirmAll()).then(() => true);
    if (!(await within(REPLICATION_TIMEOUT, waited))) throw unconfirmed("Redis's replicas do not have the message yet");
  }

  async deadLetters(): Promise<DeadLetters> {
    return new DeadLetters(this.store.redis, await this.blobs(), this.source.cluster);
  }
}
