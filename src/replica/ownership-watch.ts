import type { Redis } from "ioredis";
import { messageOf } from "../protocol/errors.js";
import { generationOf, type Millis } from "../protocol/ids.js";
import { adoptMarkers, Markers, readLineage } from "../store/generations.js";
import { type Claim, type Lineage, Ownership } from "../store/ownership.js";
import type { S3Blobs } from "../store/s3/blobs.js";
import type { Log } from "../support/log.js";
import { pause } from "../support/time.js";

const HEARTBEATS_PER_ROUND = 3;

/** Shows in the bucket that this Redis is in use, and looks there for copies of it. */
export class OwnershipWatch {
  /** Rises when blobs that were foreign may no longer be. */
  adoptions = 0;
  private readonly interval: Millis;
  private ownership: Ownership | undefined;
  private previous: Lineage | undefined;
  private copies = 0;
  private failures = 0;

  constructor(
    private readonly redis: Redis,
    private readonly blobs: S3Blobs,
    private readonly cluster: string,
    heartbeat: Millis,
    private readonly log: Log,
  ) {
    this.interval = HEARTBEATS_PER_ROUND * heartbeat;
  }

  /** For tables that were loaded in the generation `current`. */
  claimTo(key: string, current: string | undefined): Claim {
    const generation = generationOf(key);
    if (generation === current) return "own";
    const { ownership } = this;
    // In a Redis Cluster, tables outlast their generation if that was another shard's server.
    return ownership?.lineage.heartbeats[current ?? ""] ? ownership.claimTo(generation) : "undecided";
  }

  async run(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await pause(this.interval, signal)) {
      try {
        await this.round();
        this.failures = 0;
      } catch (error) {
        this.ownership = undefined;
        if (++this.failures === 2 && !signal.aborted)
          this.log.warn(`Blobs from before Redis last started are not deleted for now. ${messageOf(error)}`);
      }
    }
  }

  /** So that a backup from before this moment is known to be behind. */
  async signOff(): Promise<void> {
    const { redis, blobs, cluster } = this;
    const markers = await Markers.open(redis, blobs, cluster);
    await markers.write(await readLineage(redis, cluster), this.interval);
  }

  private async round(): Promise<void> {
    const { redis, blobs, cluster, previous } = this;
    const markers = await Markers.open(redis, blobs, cluster);
    let lineage = await readLineage(redis, cluster);
    if (previous && previous.current !== lineage.current) {
      // This replica has seen one server replace the other, so what a failover has lost is no copy's.
      const replaced = (await markers.read()).filter(({ current }) => current === previous.current);
      await adoptMarkers(redis, cluster, replaced);
      lineage = await readLineage(redis, cluster);
    }
    this.previous = lineage;
    // A round behind, or a power cut that loses Redis's last writes would look like a copy.
    const isNext = previous?.current === lineage.current && this.hasAllOf(lineage, previous);
    await markers.write(isNext ? previous : lineage, this.interval);
    const ownership = new Ownership(lineage, await markers.read());
    if (ownership.copies.length > this.copies)
      this.log.warn(
        `Another copy of this Redis has used the bucket, so blobs that it may need are not deleted. Once it is gone for good, run "heddle adopt".`,
      );
    if (ownership.copies.length < this.copies) this.adoptions++;
    this.copies = ownership.copies.length;
    this.ownership = ownership;
    await markers.remove(ownership.ended);
  }

  /** False once Redis has been emptied. */
  private hasAllOf({ heartbeats }: Lineage, earlier: Lineage): boolean {
    return Object.entries(earlier.heartbeats).every(([name, count]) => (heartbeats[name] ?? -1) >= count);
  }
}
