import type { Redis } from "ioredis";
import type { CoreInput } from "../core.js";
import { parseEnvelope } from "../protocol/wire/envelopes.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { MIB } from "../protocol/units.js";
import type { Lease } from "../store/lease.js";
import { readStream, type StreamEntry } from "../store/redis.js";
import type { Log } from "../support/log.js";
import { Bell } from "../support/time.js";

/** Reading pauses while this much is waiting for a step. */
const READ_AHEAD = 8 * MIB;

export interface Entry extends CoreInput {
  /** Its id in the inbox; null for what the leader has found out itself. */
  id: string | null;
  size: number;
  onHandled?: () => void;
  /** Told whether the commit of its step has succeeded. */
  onEnd?: (isCommitted: boolean) => void;
}

/** Reads a partition's inbox ahead of the commit loop. */
export class Inbox {
  readonly entries: Entry[] = [];
  /** Set once reading has failed. The leader then starts over, since the store may be another. */
  error: unknown;
  private closed = false;
  /** The entries that the last step has handled. */
  private uncommitted: Entry[] = [];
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

  add(body: CoreInput["body"], at: Millis = 0): void {
    this.entries.push({ id: null, at, body, size: 0 });
    this.onChange();
  }

  /** Resolves once a step has taken it. */
  report(body: CoreInput["body"]): Promise<void> {
    return new Promise((onHandled) => {
      this.entries.push({ id: null, at: 0, body, size: 0, onHandled });
      this.onChange();
    });
  }

  /** Resolves with whether it has been committed. It has no time, since the inbox may be unread up to now. */
  offer(envelope: Buffer): Promise<boolean> {
    return new Promise((onEnd) => {
      this.entries.push({ ...this.parse({ id: "0", bytes: envelope }), id: null, onEnd });
      this.onChange();
    });
  }

  addFirst(envelope: Buffer): void {
    this.entries.unshift({ ...this.parse({ id: "0", bytes: envelope }), id: null });
  }

  /** Removes the first entries, and gives the id of the last that came from Redis. */
  consume(count: number): string | undefined {
    this.room.ring();
    const handled = (this.uncommitted = this.entries.splice(0, count));
    for (const { onHandled } of handled) onHandled?.();
    return handled.findLast(({ id }) => id !== null)?.id ?? undefined;
  }

  committed(): void {
    for (const { onEnd } of this.uncommitted.splice(0)) onEnd?.(true);
  }

  close(): void {
    this.closed = true;
    for (const { onEnd } of [...this.uncommitted, ...this.entries]) onEnd?.(false);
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
