// The autoscaler's nodes, in Redis, so that its successor also knows those that have not joined or have yet to be stopped.
import type { Redis } from "ioredis";
import type { Millis } from "../protocol/ids.js";
import type { Lease } from "../store/lease.js";
import type { Member } from "./plan.js";

export interface Entry extends Member {
  /** When its phase began, by Redis's clock. */
  since: Millis;
}

export class Roster {
  private constructor(
    private readonly redis: Redis,
    private readonly lease: Lease,
    readonly entries: Map<string, Entry>,
  ) {}

  static async load(redis: Redis, lease: Lease): Promise<Roster> {
    const entries = (await redis.hvals(lease.keys.table("nodes"))).map((row) => JSON.parse(row) as Entry);
    return new Roster(
      redis,
      lease,
      new Map(entries.sort((a, b) => a.since - b.since).map((each) => [each.name, each])),
    );
  }

  /** Comes before the act that it records, and throws if the lock is lost. */
  async set({ name, type }: Omit<Member, "phase">, phase: Member["phase"]): Promise<void> {
    this.lease.signal.throwIfAborted();
    const entry = { name, type, phase, since: this.lease.now() };
    await this.redis.hset(this.lease.keys.table("nodes"), name, JSON.stringify(entry));
    this.entries.set(name, entry);
  }

  async delete(name: string): Promise<void> {
    await this.redis.hdel(this.lease.keys.table("nodes"), name);
    this.entries.delete(name);
  }
}
