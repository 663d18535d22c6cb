import type { Redis } from "ioredis";
import type { Frame } from "../protocol/frames.js";
import { KIB } from "../protocol/units.js";
import { unpack } from "../protocol/wire/wire.js";
import { pause, tryWithin } from "../support/time.js";
import { readStream } from "./redis.js";

const BLOCK = 5000;
/** What has been read is trimmed away once it adds up to this. */
const TRIM_BYTES = 64 * KIB;

/** Reads one address's reply stream, in order and through outages, until it is closed. */
export class ReplyReader {
  private closed = false;

  /** It takes over `blocking`. Both connections must be patient. */
  constructor(
    private readonly redis: Redis,
    private readonly blocking: Redis,
    private readonly key: string,
    onFrame: (frame: Frame) => void,
  ) {
    void this.read(onFrame);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.blocking.disconnect();
    await tryWithin(1000, this.redis.del(this.key));
  }

  private async read(onFrame: (frame: Frame) => void): Promise<void> {
    let cursor = "0-0";
    let untrimmed = 0;
    while (!this.closed) {
      const entries = await readStream(this.blocking, this.key, cursor, BLOCK).catch(async () => {
        if (!this.closed) await pause(200);
        return [];
      });
      for (const { id, bytes } of entries) {
        cursor = id;
        untrimmed += bytes.length;
        if (!this.closed) onFrame(unpack(bytes) as Frame);
      }
      if (untrimmed < TRIM_BYTES || this.closed) continue;
      untrimmed = 0;
      this.redis.xtrim(this.key, "MINID", cursor).catch(() => {});
    }
  }
}
