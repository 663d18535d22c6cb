import { mkdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { codeOf, CrashError, HeddleError, messageOf } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { Blob, NodeMessage } from "../../protocol/messages.js";
import { formatSize } from "../../protocol/units.js";
import { patiently } from "../../support/blobs.js";
import type { Blobs } from "../../support/blobs.js";
import type { Log } from "../../support/log.js";
import { cacheFileName } from "../protocol.js";

const FETCHES_AT_ONCE = 4;

interface Entry {
  /** Null for code, of which the core tracks no copies. */
  readonly id: ObjectId | null;
  readonly blob: Blob;
  pins: number;
  /** Its object is freed, so it goes with its last pin. */
  dropped: boolean;
  fetch: { done: Promise<void>; abort: AbortController } | null;
}

/** A node's copies of blobs. Each is fetched once, however many want it. Unpinned ones go, least recently used first. */
export class Cache {
  private readonly entries = new Map<string, Entry>();
  private readonly evictable = new Set<Entry>();
  private readonly fetchSlot = pLimit(FETCHES_AT_ONCE);
  private size = 0;
  private scratchFiles = 0;

  constructor(
    readonly folder: string,
    private readonly capacity: number,
    private readonly blobs: Blobs,
    private readonly tell: (message: NodeMessage) => void,
    private readonly log: Log,
  ) {}

  pathOf(key: string): string {
    return join(this.folder, cacheFileName(key));
  }

  /** Keeps a blob here until `unpin`, which is due even if this fails. Gives a promise if it is not here yet. */
  pin(id: ObjectId | null, blob: Blob): Promise<void> | undefined {
    let entry = this.entries.get(blob.key);
    if (!entry) {
      const abort = new AbortController();
      entry = this.add(id, blob);
      entry.fetch = { abort, done: this.fetch(entry, abort.signal) };
      entry.fetch.done.catch(() => {});
    }
    entry.pins++;
    this.evictable.delete(entry);
    return entry.fetch?.done;
  }

  /** Takes in a file that was made here, pinned. */
  adopt(id: ObjectId, blob: Blob, path: string): void {
    this.makeFolder();
    renameSync(path, this.pathOf(blob.key));
    this.add(id, blob).pins++;
  }

  unpin(key: string): void {
    const entry = this.entries.get(key);
    if (!entry || --entry.pins > 0) return;
    if (entry.dropped || entry.fetch) return void this.remove(entry);
    this.evictable.add(entry);
    void this.shrinkTo(this.capacity);
  }

  drop(keys: string[]): void {
    for (const key of keys) {
      const entry = this.entries.get(key);
      if (entry) entry.dropped = true;
      if (entry?.pins === 0) void this.remove(entry);
    }
  }

  /** Resolves once the disk has the room back. */
  async shrinkTo(size: number): Promise<void> {
    const removals: Promise<void>[] = [];
    for (const entry of this.evictable) {
      if (this.size <= size) break;
      removals.push(this.remove(entry));
    }
    await Promise.all(removals);
  }

  close(): void {
    for (const { fetch } of this.entries.values()) fetch?.abort.abort();
  }

  private add(id: ObjectId | null, blob: Blob): Entry {
    const entry: Entry = { id, blob, pins: 0, dropped: false, fetch: null };
    this.entries.set(blob.key, entry);
    this.size += blob.size;
    void this.shrinkTo(this.capacity);
    return entry;
  }

  /** Not before it is needed, so that a full disk fails a task and not a node that is joining again. */
  private makeFolder(): void {
    mkdirSync(this.folder, { recursive: true });
  }

  private scratchPath(): string {
    return join(this.folder, `.${++this.scratchFiles}`);
  }

  private async remove(entry: Entry): Promise<void> {
    const { id, blob, fetch, dropped } = entry;
    this.entries.delete(blob.key);
    this.evictable.delete(entry);
    this.size -= blob.size;
    if (id && !dropped) this.tell({ type: "evicted", ids: [id] });
    if (fetch) return fetch.abort.abort();
    try {
      // Renamed first, since deleting takes a while and the blob may be wanted again meanwhile.
      const doomed = this.scratchPath();
      renameSync(this.pathOf(blob.key), doomed);
      await rm(doomed);
    } catch (error) {
      this.log.warn(`A cached copy could not be removed: ${messageOf(error)}`);
    }
  }

  private async fetch(entry: Entry, signal: AbortSignal): Promise<void> {
    const { id, blob } = entry;
    const partial = this.scratchPath();
    const download = async (): Promise<void> => {
      await rm(partial, { force: true });
      signal.throwIfAborted();
      this.makeFolder();
      await patiently(
        () => this.blobs.download(blob, partial, signal),
        signal,
        ({ message }) => this.log.warn(message),
      );
    };
    try {
      await this.fetchSlot(() =>
        download().catch(async (error: unknown) => {
          if (codeOf(error) !== "ENOSPC") throw error;
          await this.shrinkTo(0);
          await download();
        }),
      );
      signal.throwIfAborted();
      renameSync(partial, this.pathOf(blob.key));
    } catch (error) {
      await rm(partial, { force: true }).catch(() => {});
      if (error instanceof HeddleError) throw error;
      const what = `An input of ${formatSize(blob.size)} could not be written to the node's disk`;
      throw new CrashError(`${what} (${messageOf(error)}). Free some space, or give the node another --dir.`);
    }
    entry.fetch = null;
    if (id) this.tell({ type: "fetched", id, key: blob.key, size: blob.size });
  }
}
