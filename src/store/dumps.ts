// Where replicas leave their dumps in Redis, and how they are asked for new ones. Every key here expires.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import type { FoundDump, ReplicaDump } from "../protocol/dumps.js";
import type { Millis } from "../protocol/ids.js";
import { pause } from "../support/time.js";
import { clusterKeys } from "./keys.js";

const DUMP_LIFE: Millis = 10 * 60_000;
export const DUMP_PATIENCE: Millis = 5000;
const POLL: Millis = 100;

export class DumpStore {
  /** The replicas that have a dump, by its time. */
  private readonly index: string;
  private readonly request: string;

  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
  ) {
    this.index = clusterKeys(redis, cluster).dumps;
    this.request = `${this.index}:wanted`;
  }

  /** Redis's clock, which is the one that all replicas share. */
  async now(): Promise<Millis> {
    const [seconds, micros] = await this.redis.time();
    return Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
  }

  /** It differs for each request. */
  lastRequest(): Promise<string | null> {
    return this.redis.get(this.request);
  }

  async put(dump: ReplicaDump): Promise<void> {
    const { redis, index } = this;
    await Promise.all([
      redis.set(this.keyOf(dump.replica), JSON.stringify(dump), "PX", DUMP_LIFE),
      redis.zadd(index, dump.at, dump.replica),
      redis.zremrangebyscore(index, "-inf", dump.at - DUMP_LIFE),
      redis.pexpire(index, DUMP_LIFE),
    ]);
  }

  /** Asks every live replica for a new dump, and gives those with the last ones of the others. */
  async gather(patience: Millis): Promise<FoundDump[]> {
    const { redis, index } = this;
    const askedAt = await this.now();
    const deadline = performance.now() + patience;
    // A full Redis refuses this, and still has the earlier dumps.
    const isAsked = await redis.set(this.request, randomUUID(), "PX", Math.ceil(patience)).catch(() => null);
    const live = await this.liveAt(askedAt);
    const haveAnswered = async (): Promise<boolean> => {
      const fresh = await redis.zrangebyscore(index, askedAt, "+inf");
      return live.every((replica) => fresh.includes(replica));
    };
    while (isAsked && performance.now() < deadline && !(await haveAnswered())) await pause(POLL);
    const all = new Set([...live, ...(await redis.zrangebyscore(index, askedAt - DUMP_LIFE, "+inf"))]);
    return Promise.all(
      [...all].map(async (replica): Promise<FoundDump> => {
        const dump = JSON.parse((await redis.get(this.keyOf(replica))) ?? "null") as ReplicaDump | null;
        return {
          replica,
          state: dump && dump.at >= askedAt ? "answered" : live.includes(replica) ? "silent" : "gone",
          dump,
        };
      }),
    );
  }

  private async liveAt(now: Millis): Promise<string[]> {
    const replicas = Object.entries(await this.redis.hgetall(clusterKeys(this.redis, this.cluster).replicas));
    return replicas.flatMap(([replica, note]) => (Number(note.split(" ")[1]) > now ? replica : [])).sort();
  }

  private keyOf(replica: string): string {
    return `${this.index}:of:${replica}`;
  }
}
