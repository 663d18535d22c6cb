// Whether a cluster has ever had a token. Redis can be emptied or restored, so this process and the bucket remember too.
import { messageOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { S3Blobs } from "../../store/s3/blobs.js";
import type { Tokens } from "../../store/tokens.js";
import { describeBytes } from "../../support/blobs.js";
import type { Log } from "../../support/log.js";
import type { Settings } from "../../config/settings.js";
import { pause } from "../../support/time.js";

const POLL: Millis = 1000;
const CONTENT = Buffer.from("This cluster has had a token, so every caller of its HTTP API needs one.\n");

export class TokenMarker {
  private isKnown = false;
  private readonly closing = new AbortController();
  /** Outside the cluster's id, which an empty Redis makes anew. */
  private readonly key: string;

  private constructor(
    private readonly tokens: Tokens,
    private readonly settings: Settings,
  ) {
    this.key = `${settings.cluster}/guarded`;
  }

  static async open(tokens: Tokens, settings: Settings, log: Log): Promise<TokenMarker> {
    const marker = new TokenMarker(tokens, settings);
    marker.isKnown = await marker.isInBucket();
    if (!marker.isKnown) void marker.watch(log);
    return marker;
  }

  async isSet(): Promise<boolean> {
    // Not `||=`: a slow reading from before the first token would undo a later one.
    if (!this.isKnown && (await this.tokens.haveExisted())) this.isKnown = true;
    return this.isKnown;
  }

  close(): void {
    this.closing.abort();
  }

  /** No request need come between the first token and the loss of Redis. */
  private async watch(log: Log): Promise<void> {
    const { signal } = this.closing;
    for (let hasWarned = false; !signal.aborted; await pause(POLL, signal)) {
      try {
        if (await this.isSet())
          return await this.withBucket((blobs) => blobs.put(describeBytes(this.key, CONTENT), CONTENT, signal));
      } catch (error) {
        if (!this.isKnown || hasWarned || signal.aborted) continue;
        hasWarned = true;
        log.warn(`${this.key} is not in the bucket yet, and is tried again. ${messageOf(error)}`);
      }
    }
  }

  private isInBucket(): Promise<boolean> {
    return this.withBucket(async (blobs) => {
      for await (const page of blobs.list(this.key)) if (page.length > 0) return true;
      return false;
    });
  }

  private async withBucket<T>(use: (blobs: S3Blobs) => Promise<T>): Promise<T> {
    const blobs = await (await import("../../store/s3/blobs.js")).S3Blobs.open(this.settings.s3);
    return use(blobs).finally(() => blobs.close());
  }
}
