import type { Redis } from "ioredis";
import type { Input } from "../handlers/step.js";
import { parseEnvelope } from "../protocol/envelopes.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { MIB } from "../protocol/units.js";
import type { Lease } from "../store/lease.js";
import { readStream } from "../store/redis.js";
import type { StreamEntry } from "../store/redis.js";
import type { Log } from "../support/log.js";
import { Bell } from "../support/time.js";

/** Reading pauses while this much is waiting for a step. */
const READ_AHEAD = 8 * MIB;

export interface Entry extends Input {
  /** Its id in the inbox; null for what the holder has found out itself. */
  id: string | null;
  size: number;
}

/** Reads a partition's inbox ahead of the commit loop. */
export class Inbox {
  readonly entries: Entry[] = [];
  /** Set once reading has failed. The holder then starts over, since the store may be another. */
  error: unknown;
  private closed = false;
  private readonly room = new Bell();

  /** It takes over `redis`, which must be strict. */
  constructor(
    private readonly redis: Redis,
    private readonly lease: Lease,
    private readonly log: Log,
    private readonly onChange: () => void,
  ) {}

  start(cursor: string, block: Millis): void {
    this.read(cursor, block).catch((error: unknown) => {
      this.error = error;
      this.onChange();
    });
  }

  add(body: Input["body"], at: Millis = 0): void {
    this.entries.push({ id: null, at, body, size: 0 });
    this.onChange();
  }

  addFirst(envelope: Buffer): void {
    this.entries.unshift({ ...this.parse({ id: "0", bytes: envelope }), id: null });
  }

  /** Removes the first entries, and gives the id of the last that came from Redis. */
  consume(count: number): string | undefined {
    this.room.ring();
    return this.entries.splice(0, count).findLast(({ id }) => id !== null)?.id ?? undefined;
  }

  close(): void {
    this.closed = true;
    this.room.ring();
    this.redis.disconnect();
  }

  private parse({ id, bytes }: StreamEntry): Entry {
    const at = Number.parseInt(id);
    try {
      return { id, at, body: parseEnvelope(bytes), size: bytes.length };
    } catch (error) {
      this.log.warn(`Entry ${id} of the inbox was rejected. ${messageOf(error)}`);
      return { id, at, body: { kind: "quiet" }, size: 0 };
    }
  }

  private async read(cursor: string, block: Millis): Promise<void> {
    while (!this.closed) {
      const askedAt = this.lease.now();
      const read = await readStream(this.redis, this.lease.keys.inbox, cursor, block);
      if (read.length === 0) this.add({ kind: "quiet" }, askedAt);
      for (const entry of read) this.entries.push(this.parse(entry));
      cursor = read.at(-1)?.id ?? cursor;
      this.onChange();
      while (!this.closed && this.entries.reduce((sum, { size }) => sum + size, 0) > READ_AHEAD) await this.room.wait();
    }
  }
}
