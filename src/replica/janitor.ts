import type { Effects } from "../handlers/outbox.js";
import type { Finding } from "../handlers/step.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { firstFew } from "../state/lists.js";
import type { Tables } from "../state/tables.js";
import type { Blobs } from "../support/blobs.js";
import type { Log } from "../support/log.js";

const KEYS_AT_ONCE = 1000;
const RETRY_DELAY: Millis = 1000;
export const TIDY_INTERVAL: Millis = 10 * 60_000;
/** Lets an upload that was under way when its sender went come to its end. */
const TIDY_DELAY: Millis = 1000;

/** Deletes the blobs in the trash, and lists what dead senders left. What is garbage, only the core decides. */
export class Janitor {
  private deleting = false;
  private tidying = false;
  private retryAt: Millis = 0;
  /** When each key prefix is due for a listing. */
  private readonly listings: Map<string, Millis>;

  constructor(
    private readonly tables: Tables,
    private readonly blobs: Blobs,
    private readonly log: Log,
    private readonly report: (finding: Finding) => void,
  ) {
    this.listings = new Map([[tables.setup.blobPrefix, 0]]);
  }

  get isBusy(): boolean {
    return this.deleting || this.tidying;
  }

  /** Call after each commit, while the tables are what the store has. */
  tend({ departed }: Effects): void {
    const { now, trash, setup } = this.tables;
    for (const { id } of departed) this.listings.set(`${setup.blobPrefix}${id}/`, now + TIDY_DELAY);
    if (now < this.retryAt) return;
    if (!this.deleting && trash.size > 0) void this.emptyTrash();
    if (this.tidying) return;
    for (const [prefix, due] of this.listings) if (due <= now) return void this.tidy(prefix);
  }

  private async emptyTrash(): Promise<void> {
    const keys = firstFew(this.tables.trash.values(), KEYS_AT_ONCE).map(({ id }) => id);
    this.deleting = true;
    await this.blobs.delete(keys).then(() => this.report({ kind: "deleted", keys }), this.postpone);
    this.deleting = false;
  }

  private async tidy(prefix: string): Promise<void> {
    this.tidying = true;
    try {
      for await (const page of this.blobs.list(prefix))
        this.report({ kind: "listed", keys: page.map(({ key }) => key) });
      if (prefix === this.tables.setup.blobPrefix) this.listings.set(prefix, this.tables.now + TIDY_INTERVAL);
      else this.listings.delete(prefix);
    } catch (error) {
      this.postpone(error);
    }
    this.tidying = false;
  }

  private readonly postpone = (error: unknown): void => {
    const { now } = this.tables;
    if (now > this.retryAt + 10 * RETRY_DELAY) this.log.warn(`Clean-up waits. ${messageOf(error)}`);
    this.retryAt = now + RETRY_DELAY;
  };
}
