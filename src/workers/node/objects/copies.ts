// The files of a node's cache: how each gets there, is checked, is stored and goes. cache.ts decides when.
import { mkdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import {
  codeOf,
  ConnectionError,
  CrashError,
  HeddleError,
  messageOf,
  ObjectLostError,
} from "../../../protocol/errors.js";
import type { Millis, ObjectId } from "../../../protocol/ids.js";
import type { Blob, NodeMessage } from "../../../protocol/messages.js";
import { formatSize } from "../../../protocol/units.js";
import { describeFile, verify } from "../../../support/blobs.js";
import { stampOf } from "../../../support/files.js";
import type { Log } from "../../../support/log.js";
import { cacheFileName } from "../../protocol.js";
import type { Source, Transfers } from "./transfers.js";
import { pause } from "../../../support/time.js";

/** A copy is read through again when it is wanted after this long, or when its file has been written to. */
const TRUSTED_FOR: Millis = 5 * 60_000;
/** The time that executors get to let go of removed files. */
const UNMAPPING: Millis = 500;

/** A blob that is wanted: one to fetch, or one that was made here and is at `path`. */
export type Want = Source & { path?: string };

export interface Copy {
  readonly id: ObjectId | null;
  readonly blob: Blob;
  /** Ends its transfers. */
  readonly life: AbortController;
  pins: number;
  /** Its object is freed, so it goes with its last pin. */
  isDropped: boolean;
  /** No other copy is sure to exist. */
  isOnlyHere: boolean;
  /** Set until the file is whole and checked. */
  coming: Promise<void> | undefined;
  storing: Promise<void> | undefined;
  checked: { stamp: string | undefined; at: Millis } | undefined;
}

export class Copies {
  private readonly removals = new Set<Promise<void>>();
  private scratchFiles = 0;

  /** `onFull` makes what room it can on the disk. */
  constructor(
    readonly folder: string,
    private readonly transfers: Transfers,
    private readonly tell: (message: NodeMessage) => void,
    private readonly log: Log,
    private readonly onFull: () => void,
  ) {}

  pathOf(key: string): string {
    return join(this.folder, cacheFileName(key));
  }

  /** Starts to bring the file, or to check it, unless it is here and trusted. */
  ensure(copy: Copy, want: Want): void {
    if (copy.coming || this.isTrusted(copy)) return;
    const coming = copy.checked ? this.recheck(copy, want) : this.bring(copy, want);
    copy.coming = coming.then(() => {
      copy.checked = { stamp: stampOf(this.pathOf(copy.blob.key)), at: performance.now() };
      copy.coming = undefined;
    });
    copy.coming.catch(() => {});
  }

  /** Puts a blob that is only here in the store, and tells the core how that went. */
  async store(copy: Copy): Promise<void> {
    const { id, blob, life } = copy;
    let isLost = false;
    try {
      await copy.coming;
      if (!this.isTrusted(copy)) await this.check(copy);
      await this.transfers.upload(blob, this.pathOf(blob.key), life.signal);
    } catch (error) {
      if (life.signal.aborted || error instanceof ConnectionError) return;
      this.log.warn(`Object ${id} is lost. ${messageOf(error)}`);
      isLost = true;
    }
    copy.isOnlyHere = false;
    this.tell({ type: "stored", id: id as ObjectId, key: blob.key, isLost });
  }

  remove({ blob, life }: Copy): void {
    life.abort();
    // Renamed first, since deleting takes a while and the blob may be wanted again meanwhile.
    const doomed = this.scratchPath();
    try {
      renameSync(this.pathOf(blob.key), doomed);
    } catch {
      return;
    }
    const removal = rm(doomed)
      .catch((error: unknown) => this.log.warn(`A cached copy could not be removed: ${messageOf(error)}`))
      .finally(() => this.removals.delete(removal));
    this.removals.add(removal);
  }

  private isTrusted({ checked, blob }: Copy): boolean {
    return (
      !!checked && performance.now() - checked.at < TRUSTED_FOR && checked.stamp === stampOf(this.pathOf(blob.key))
    );
  }

  private scratchPath(): string {
    return join(this.folder, `.${++this.scratchFiles}`);
  }

  private async check({ blob, life }: Copy): Promise<void> {
    const { size, crc32 } = await describeFile(this.pathOf(blob.key), life.signal).catch(() => ({
      size: -1,
      crc32: 0,
    }));
    life.signal.throwIfAborted();
    verify(blob, size, crc32);
  }

  private async recheck(copy: Copy, want: Want): Promise<void> {
    try {
      await this.check(copy);
    } catch (error) {
      if (!(error instanceof ObjectLostError)) throw error;
      this.log.warn(`The cached copy of ${copy.blob.key} is damaged. Fetching it again.`);
      const { id, blob, isOnlyHere } = copy;
      if (id && isOnlyHere) this.tell({ type: "stored", id, key: blob.key, isLost: true });
      copy.isOnlyHere = false;
      await this.bring(copy, want);
      // An embedded cluster's store has the very same file.
      await this.check(copy);
    }
  }

  private async bring({ id, blob, life: { signal } }: Copy, want: Want): Promise<void> {
    const partial = want.path ?? this.scratchPath();
    const fetch = async (): Promise<boolean> => {
      await Promise.all(this.removals);
      signal.throwIfAborted();
      // Not before it is needed, so that a full disk fails a task and not a node that is joining again.
      mkdirSync(this.folder, { recursive: true });
      return !want.path && this.transfers.fetch(want, partial, signal);
    };
    try {
      const isFromPeer = await fetch().catch(async (error: unknown) => {
        if (codeOf(error) !== "ENOSPC") throw error;
        this.onFull();
        await pause(UNMAPPING, signal);
        return fetch();
      });
      signal.throwIfAborted();
      renameSync(partial, this.pathOf(blob.key));
      if (id && !want.path) this.tell({ type: "fetched", id, key: blob.key, size: blob.size, isFromPeer });
    } catch (error) {
      await rm(partial, { force: true }).catch(() => {});
      if (error instanceof HeddleError) throw error;
      const what = `${want.path ? "An output" : "An input"} of ${formatSize(blob.size)} could not be written to the node's disk`;
      throw new CrashError(`${what} (${messageOf(error)}). Free some space, or give the node another --dir.`);
    }
  }
}
