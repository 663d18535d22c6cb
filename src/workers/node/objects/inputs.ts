import { CancelledError } from "../../../protocol/errors.js";
import { type BlobContent, blobsIn, type RunOrder } from "../../../protocol/frames.js";
import type { JobId } from "../../../protocol/ids.js";
import type { Cache, Pin } from "./cache.js";
import type { Environments } from "../code/environments.js";
import type { Work } from "../work.js";

/** A job's code, with its fetch and its environment's making while those are under way. */
interface PinnedCode {
  pin: Pin;
  ready: Promise<void> | undefined;
  isPrepared: boolean;
}

/** Gets attempts' code and large inputs into the cache, and keeps them there until they have been read. */
export class Inputs {
  /** Each job's code, by blob key. It stays pinned until the job ends. */
  private readonly code = new Map<JobId, Map<string, PinnedCode>>();

  constructor(
    private readonly cache: Cache,
    private readonly environments: Environments,
  ) {}

  /** Gives a promise unless everything is here already. */
  gather(work: Work, order: RunOrder): Promise<unknown> | undefined {
    const code = this.codeFor(order);
    if (work.assignment.inputs.length === 0) return code;
    const blobs = blobsIn(work.assignment.inputs);
    const inputs = blobs.length > 0 ? this.pin(work, blobs) : undefined;
    return code && inputs ? Promise.all([code, inputs]) : (code ?? inputs);
  }

  pin(work: Work, contents: BlobContent[], isUrgent = false): Promise<unknown> | undefined {
    const pin = this.cache.pin(contents, isUrgent);
    work.pins.push(pin);
    return pin.ready;
  }

  /** Lets go of what was pinned for this one blob. */
  unpin({ pins }: Work, key: string): void {
    const index = pins.findIndex(({ wants }) => wants.length === 1 && wants[0]?.blob.key === key);
    if (index >= 0) this.cache.unpin(pins.splice(index, 1)[0] as Pin);
  }

  unpinAll({ pins }: Work): void {
    if (pins.length > 0) for (const pin of pins.splice(0)) this.cache.unpin(pin);
  }

  hasCode(job: JobId, key: string): boolean {
    const code = this.code.get(job)?.get(key);
    return code?.isPrepared === true && !code.ready;
  }

  endJob(job: JobId): void {
    const pinned = this.code.get(job) ?? new Map<string, PinnedCode>();
    this.code.delete(job);
    for (const key of [...pinned.keys()]) this.releaseCode(pinned, key);
  }

  endCode(key: string): void {
    for (const pinned of this.code.values()) this.releaseCode(pinned, key);
  }

  private releaseCode(pinned: Map<string, PinnedCode>, key: string): void {
    const code = pinned.get(key);
    if (!code) return;
    pinned.delete(key);
    this.cache.drop([key]);
    this.cache.unpin(code.pin);
    if (code.isPrepared) this.environments.release(key);
  }

  private codeFor({ job, code: blob }: RunOrder): Promise<void> | undefined {
    const known = this.code.get(job)?.get(blob.key);
    if (known) return known.ready;
    const pinned = this.code.get(job) ?? new Map<string, PinnedCode>();
    const code: PinnedCode = { pin: this.cache.pin([{ id: null, blob }], true), ready: undefined, isPrepared: false };
    const isWanted = (): boolean => pinned.get(blob.key) === code;
    this.code.set(job, pinned.set(blob.key, code));
    code.ready = Promise.resolve(code.pin.ready).then(async () => {
      if (!isWanted()) throw new CancelledError("Its job has ended.");
      code.isPrepared = true;
      await this.environments.prepare(blob);
      code.ready = undefined;
    });
    // The next attempt tries afresh.
    code.ready.catch(() => isWanted() && this.releaseCode(pinned, blob.key));
    return code.ready;
  }
}
