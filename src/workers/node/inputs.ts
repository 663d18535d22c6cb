import { blobsIn } from "../../protocol/frames.js";
import type { BlobContent, RunOrder } from "../../protocol/frames.js";
import type { JobId } from "../../protocol/ids.js";
import type { Cache } from "./cache.js";
import type { Work } from "./work.js";

/** Gets attempts' code and large inputs into the cache, and keeps them there while they are needed. */
export class Inputs {
  /** Each job's code, by blob key, with its fetch while that is under way. It stays pinned until the job ends. */
  private readonly code = new Map<JobId, Map<string, Promise<void> | undefined>>();

  constructor(private readonly cache: Cache) {}

  /** Gives a promise unless everything is here already. */
  gather(work: Work, order: RunOrder): Promise<unknown> | undefined {
    const code = this.codeFor(order);
    if (work.assignment.inputs.length === 0) return code;
    const fetches = [code, ...blobsIn(work.assignment.inputs).map((content) => this.pin(work, content))];
    return fetches.some(Boolean) ? Promise.all(fetches) : undefined;
  }

  pin(work: Work, { id, blob }: BlobContent): Promise<void> | undefined {
    work.pins.push(blob.key);
    return this.cache.pin(id, blob);
  }

  unpin({ pins }: Work, key: string): void {
    const index = pins.lastIndexOf(key);
    if (index >= 0) this.cache.unpin(pins.splice(index, 1)[0] as string);
  }

  unpinAll({ pins }: Work): void {
    for (const key of pins.splice(0)) this.cache.unpin(key);
  }

  endJob(job: JobId): void {
    const keys = [...(this.code.get(job)?.keys() ?? [])];
    this.code.delete(job);
    this.cache.drop(keys);
    for (const key of keys) this.cache.unpin(key);
  }

  endCode(key: string): void {
    this.cache.drop([key]);
    for (const pinned of this.code.values()) if (pinned.delete(key)) this.cache.unpin(key);
  }

  private codeFor({ job, code }: RunOrder): Promise<void> | undefined {
    let pinned = this.code.get(job);
    if (!pinned) this.code.set(job, (pinned = new Map()));
    if (pinned.has(code.key)) return pinned.get(code.key);
    const fetch = this.cache.pin(null, code);
    pinned.set(code.key, fetch);
    fetch?.then(
      () => pinned.set(code.key, undefined),
      // The next attempt tries afresh.
      () => this.code.get(job) === pinned && pinned.delete(code.key) && this.cache.unpin(code.key),
    );
    return fetch;
  }
}
