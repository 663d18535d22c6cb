import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Log } from "../support/log.js";

const RETRY_DELAY: Millis = 1000;

/** Spaces the leader's tries while S3 is away, and warns only at the first failure of an outage. */
export class BlobRetry {
  private retryAt: Millis = 0;

  constructor(
    private readonly what: string,
    private readonly log: Log,
  ) {}

  isDue(now: Millis): boolean {
    return now >= this.retryAt;
  }

  postpone(now: Millis, error: unknown): void {
    if (now > this.retryAt + 10 * RETRY_DELAY) this.log.warn(`${this.what} wait for S3. ${messageOf(error)}`);
    this.retryAt = now + RETRY_DELAY;
  }
}
