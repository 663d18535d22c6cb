import type { Effects } from "../handlers/step-output.js";
import type { Finding } from "../core.js";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Tables } from "../state/tables.js";
import type { Claim } from "../store/ownership.js";
import type { S3Blobs } from "../store/s3/blobs.js";
import type { Log } from "../support/log.js";
import type { OwnershipWatch } from "./ownership-watch.js";

const KEYS_AT_ONCE = 1000;
const RETRY_DELAY: Millis = 1000;
const WARNING_INTERVAL: Millis = 60_000;
export const TIDY_INTERVAL: Millis = 10 * 60_000;
/** Lets an upload that was under way when its sender went come to its end. */
const TIDY_DELAY: Millis = 1000;

/**
 * Deletes the blobs in the trash, and lists what dead senders left. What is garbage, only the core decides, but a blob
 * that another copy of the store may need stays in the bucket.
 */
export class Janitor {
  private deleting = false;
  private tidying = false;
  private retryAt: Millis = 0;
  /** Set ahead while all of the trash is undecided. */
  private emptyAt: Millis = 0;
  private adoptions = 0;
  private warnedAt: Millis = -Infinity;
  /** When each key prefix is due for a listing. */
  private readonly listings: Map<string, Millis>;

  constructor(
    private readonly tables: Tables,
    private readonly blobs: S3Blobs,
    private readonly ownership: OwnershipWatch,
    private readonly log: Log,
    private readonly report: (finding: Finding) => void,
    /** A failover to a replica that lags would bring back the rows that name the trash. */
    private readonly replicated: () => Promise<void>,
  ) {
    this.listings = new Map([[tables.setup.blobPrefix, 0]]);
  }

  get isBusy(): boolean {
    return this.deleting || this.tidying;
  }

  /** Call after each commit, while the tables are what the store has. */
  tick({ departed }: Effects): void {
    const { now, trash, setup } = this.tables;
    for (const { id } of departed) this.listings.set(`${setup.blobPrefix}${id}.`, now + TIDY_DELAY);
    if (now < this.retryAt) return;
    if (!this.deleting && trash.size > 0 && now >= this.emptyAt) void this.emptyTrash();
    if (this.tidying) return;
    if (this.adoptions < this.ownership.adoptions) this.listings.set(setup.blobPrefix, now);
    this.adoptions = this.ownership.adoptions;
    for (const [prefix, due] of this.listings) if (due <= now) return void this.tidy(prefix);
  }

  private async emptyTrash(): Promise<void> {
    const keys: string[] = [];
    for (const { id } of this.tables.trash.values())
      if (this.claimTo(id) !== "undecided" && keys.push(id) === KEYS_AT_ONCE) break;
    if (keys.length === 0) return void (this.emptyAt = this.tables.now + RETRY_DELAY);
    const own = keys.filter((key) => this.claimTo(key) === "own");
    this.deleting = true;
    await this.replicated()
      .then(() => this.blobs.delete(own))
      .then(() => this.report({ kind: "deleted", keys }), this.postpone);
    this.deleting = false;
  }

  private async tidy(prefix: string): Promise<void> {
    this.tidying = true;
    try {
      for await (const page of this.blobs.list(prefix))
        this.report({
          kind: "listed",
          keys: page.map(({ key }) => key).filter((key) => this.claimTo(key) !== "foreign"),
        });
      if (prefix === this.tables.setup.blobPrefix) this.listings.set(prefix, this.tables.now + TIDY_INTERVAL);
      else this.listings.delete(prefix);
    } catch (error) {
      this.postpone(error);
    }
    this.tidying = false;
  }

  private claimTo(key: string): Claim {
    return this.ownership.claimTo(key, this.tables.setup.generation);
  }

  private readonly postpone = (error: unknown): void => {
    const { now, meters, trash } = this.tables;
    meters.cleanupFailures++;
    this.retryAt = now + RETRY_DELAY;
    if (now < this.warnedAt + WARNING_INTERVAL) return;
    this.warnedAt = now;
    this.log.warn(`Clean-up waits (blobs to delete: ${trash.size}). ${messageOf(error)}`);
  };
}
