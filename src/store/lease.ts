import { randomInt } from "node:crypto";
import type { Redis } from "ioredis";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { pause } from "../support/time.js";
import { countSubscribers, subscribe } from "./channels.js";
import type { PartitionKeys } from "./keys.js";
import { runScript } from "./redis.js";

export const LEASE: Millis = 3000;
const RENEWAL: Millis = 750;
/** The reason with which a lease ends when its replica lets go of it. */
export const HANDED_OVER = new Error("The lock was released.");

/** Ends the token of a holder that is subscribed to the channel of its name for as long as it lives. */
const PRESENT = "+present";

export interface Lock {
  keys: PartitionKeys;
  token: string;
  holder: string;
  /** Whether its holder's commits can be followed. */
  hasChannels: boolean;
  /** Its holder's connection has closed, as when the process is killed. Should it live, the token fences its commits. */
  isAbandoned: boolean;
}

function holderOf(token: string): string {
  return token.split(" ", 1)[0] as string;
}

export async function readLock(redis: Redis, keys: PartitionKeys): Promise<Lock | undefined> {
  const token = await redis.get(keys.lock);
  if (token === null) return undefined;
  const holder = holderOf(token);
  const hasChannels = token.endsWith(PRESENT);
  return {
    keys,
    token,
    holder,
    hasChannels,
    isAbandoned: hasChannels && (await countSubscribers(redis, keys, holder)) === 0,
  };
}

/** A lease whose holder's death the others notice at once, where Redis lets them. `redis` must be strict. */
export async function acquireWatched(
  redis: Redis,
  url: string,
  keys: PartitionKeys,
  replica: string,
  abandoned: Lock | undefined,
): Promise<Lease | null> {
  const presence = await subscribe(url, "patient", keys, replica).catch(() => undefined);
  let lease: Lease | null = null;
  try {
    // Behind a proxy that counts no subscribers, each holder would look dead.
    const isPresent = presence !== undefined && !!(await countSubscribers(redis, keys, replica));
    return (lease = await Lease.acquire(redis, keys, replica, { isPresent, abandoned: abandoned?.token }));
  } finally {
    if (lease?.signal.aborted === false) lease.signal.addEventListener("abort", () => presence?.close());
    else presence?.close();
  }
}

/** The partition's leader: the replica that has its lock now. */
export async function leaderOf(redis: Redis, keys: PartitionKeys): Promise<string | null> {
  const token = await redis.get(keys.lock);
  return token && holderOf(token);
}

/** One tenure of a partition's lock. It renews itself, and keeps Redis's time. */
export class Lease {
  private readonly ended = new AbortController();
  /** Aborts, with the reason, when the lock may be another's. */
  readonly signal: AbortSignal = this.ended.signal;
  private offset = 0;

  private constructor(
    private readonly redis: Redis,
    readonly keys: PartitionKeys,
    readonly token: string,
    private readonly fence: number,
  ) {}

  /** `redis` must be strict. It takes an `abandoned` token's lock before its lease has ended. */
  static async acquire(
    redis: Redis,
    keys: PartitionKeys,
    replica: string,
    { isPresent = false, abandoned = "" }: { isPresent?: boolean; abandoned?: string | undefined } = {},
  ): Promise<Lease | null> {
    const args = [replica, randomInt(2 ** 47).toString(36) + (isPresent ? PRESENT : ""), LEASE, abandoned];
    const granted = await runScript<[string, number] | null>(redis, "acquire", [keys.lock, keys.meta], args);
    if (!granted) return null;
    const lease = new Lease(redis, keys, ...granted);
    await lease.renew();
    void lease.keep();
    return lease;
  }

  /** Redis's clock, which is the one that all replicas share. */
  now(): Millis {
    return Math.floor(this.offset + performance.now());
  }

  /** A string that no other load of the tables has had. */
  newEpoch(): string {
    return this.fence.toString(36) + randomInt(36 ** 5, 36 ** 6).toString(36);
  }

  async release(): Promise<void> {
    this.ended.abort(HANDED_OVER);
    await runScript(this.redis, "renew", [this.keys.lock], [this.token, 0]);
  }

  private async renew(): Promise<void> {
    const time = await runScript<[string, string] | null>(this.redis, "renew", [this.keys.lock], [this.token, LEASE]);
    if (!time) throw new Error("its lease has run out");
    this.offset = Number(time[0]) * 1000 + Number(time[1]) / 1000 - performance.now();
  }

  private async keep(): Promise<void> {
    try {
      for (await pause(RENEWAL, this.signal); !this.signal.aborted; await pause(RENEWAL, this.signal))
        await this.renew();
    } catch (error) {
      this.ended.abort(new Error(messageOf(error)));
    }
  }
}
