import { rmSync } from "node:fs";
import { CancelledError } from "../../../protocol/errors.js";
import type { BlobContent } from "../../../protocol/frames.js";
import type { Blob, NodeMessage } from "../../../protocol/messages.js";
import type { Log } from "../../../support/log.js";
import { deferred, type Deferred } from "../../../support/time.js";
import { Copies, type Copy, type Want } from "./copies.js";
import type { Transfers } from "./transfers.js";

/** A claim on some blobs, all together. */
export interface Pin {
  readonly wants: readonly Want[];
  /** Undefined if they were all here at once. */
  ready: Promise<unknown> | undefined;
  /** Null while it waits for room, and once it is released. */
  copies: Copy[] | null;
}

function sizeOf(blobs: readonly { blob: Blob }[]): number {
  return blobs.reduce((sum, { blob }) => sum + blob.size, 0);
}

/**
 * A node's copies of blobs, within a number of bytes. Each is fetched once, however many want it. Those who want room
 * get it in turn, from unpinned copies, least recently used first. What is larger than the whole cache has it alone.
 */
export class Cache {
  size = 0;
  private readonly files: Copies;
  private readonly copies = new Map<string, Copy>();
  private readonly evictable = new Set<Copy>();
  private readonly waiting = new Map<Pin, Deferred<unknown>>();
  private readonly onlyHere = new Set<Copy>();
  /** Code stays for as long as its job, so nobody waits for it to go. */
  private codeSize = 0;
  private isDrained = false;
  private isClosed = false;

  constructor(
    readonly folder: string,
    readonly capacity: number,
    transfers: Transfers,
    private readonly tell: (message: NodeMessage) => void,
    log: Log,
    /** A removed file keeps its room on the disk for as long as an executor has it mapped. */
    private readonly unmap: () => void,
  ) {
    this.files = new Copies(folder, transfers, tell, log, () => this.freeDisk());
  }

  freeDisk(): void {
    this.shrinkTo(0);
    this.unmap();
  }

  /** Whether its node's end would lose something. */
  get hasOnlyCopies(): boolean {
    return [...this.onlyHere].some(({ isOnlyHere }) => isOnlyHere);
  }

  pathOf(key: string): string {
    return this.files.pathOf(key);
  }

  /** The path of a whole copy, if there is one. */
  find(key: string): string | undefined {
    return this.copies.get(key)?.checked && this.pathOf(key);
  }

  /** Keeps blobs here until `unpin`, which is due even if this fails. One that `isUrgent` does not wait for room. */
  pin(wanted: Want[], isUrgent = false): Pin {
    const wants = [...new Map(wanted.map((want) => [want.blob.key, want])).values()];
    const pin: Pin = { wants, ready: undefined, copies: null };
    if ((this.waiting.size === 0 && this.makeRoom(pin)) || isUrgent) {
      pin.ready = this.grant(pin);
    } else {
      const turn = deferred<unknown>();
      this.waiting.set(pin, turn);
      pin.ready = turn.promise;
    }
    return pin;
  }

  unpin(pin: Pin): void {
    const { copies, wants } = pin;
    const turn = this.waiting.get(pin);
    pin.copies = null;
    this.waiting.delete(pin);
    if (turn) {
      turn.reject(new CancelledError("It is no longer wanted."));
      for (const { path } of wants) if (path) rmSync(path, { force: true });
      this.disown(wants);
    }
    for (const copy of copies ?? []) {
      if (--copy.pins > 0) continue;
      // A check of the only copy is not cut short, which would lose it.
      if (copy.isDropped || (copy.coming && !copy.isOnlyHere)) this.remove(copy);
      else this.evictable.add(copy);
    }
    this.advance();
  }

  /** Fetches blobs that may be wanted soon, if that holds up nothing. */
  prefetch(contents: BlobContent[]): void {
    const absent = contents.filter(({ blob }) => !this.copies.has(blob.key));
    const spare = this.capacity - this.size + sizeOf([...this.evictable].filter(({ isOnlyHere }) => !isOnlyHere));
    if (this.waiting.size > 0 || sizeOf(absent) > spare / 2) return this.disown(absent);
    const pin = this.pin(absent);
    const release = (): void => this.unpin(pin);
    Promise.resolve(pin.ready).then(release, release);
  }

  drop(keys: string[]): void {
    for (const key of keys) {
      const copy = this.copies.get(key);
      if (copy) copy.isDropped = true;
      if (copy?.pins === 0) this.remove(copy);
    }
    this.advance();
  }

  /** Puts a blob in the store if it is only here. */
  store(key: string): void {
    const copy = this.copies.get(key);
    if (!copy?.isOnlyHere || copy.storing) return;
    copy.storing = this.files.store(copy).then(() => {
      copy.storing = undefined;
      if (!copy.isOnlyHere) this.onlyHere.delete(copy);
      else if (this.isDrained && !copy.life.signal.aborted) this.store(key);
      this.advance();
    });
  }

  /** Marks pinned copies as the only ones. Call once their report is queued, so that no `stored` overtakes it. */
  keepAlone({ copies }: Pin): void {
    for (const copy of copies ?? []) {
      copy.isOnlyHere = true;
      this.onlyHere.add(copy);
    }
    if (this.isDrained) this.setDrained(true);
  }

  /** A drained node keeps nothing to itself. */
  setDrained(isDrained: boolean): void {
    this.isDrained = isDrained;
    for (const { blob } of isDrained ? this.onlyHere : []) this.store(blob.key);
  }

  /** An only copy goes once it has been stored. */
  shrinkTo(size: number, spared?: ReadonlySet<Copy | undefined>): void {
    let leaving = 0;
    for (const copy of this.evictable) {
      if (this.size - leaving <= size) break;
      if (spared?.has(copy)) continue;
      if (!copy.isOnlyHere) this.remove(copy);
      else leaving += copy.blob.size;
      this.store(copy.blob.key);
    }
  }

  close(): void {
    this.isClosed = true;
    for (const { life } of this.copies.values()) life.abort();
  }

  /** The core counts a copy from its order on, so it must hear of those that never came. */
  private disown(wants: readonly Want[]): void {
    const ids = wants.flatMap(({ id, blob }) => (id && !this.copies.has(blob.key) ? id : []));
    if (ids.length > 0) this.tell({ type: "evicted", ids });
  }

  /** False if it has to wait. */
  private makeRoom({ wants }: Pin): boolean {
    const absent = wants.filter(({ blob }) => !this.copies.has(blob.key));
    if (absent.length === 0) return true;
    const needed = sizeOf(absent);
    this.shrinkTo(this.capacity - needed, new Set(wants.map(({ blob }) => this.copies.get(blob.key))));
    const others = this.size - this.codeSize - (sizeOf(wants) - needed);
    return this.size + needed <= this.capacity || others === 0;
  }

  private advance(): void {
    if (this.isClosed) return;
    for (const [pin, turn] of this.waiting) {
      if (!this.makeRoom(pin)) return;
      this.waiting.delete(pin);
      turn.resolve(this.grant(pin));
    }
    this.shrinkTo(this.capacity);
  }

  private grant(pin: Pin): Promise<unknown> | undefined {
    pin.copies = pin.wants.map((want) => {
      const copy = this.copies.get(want.blob.key) ?? this.add(want);
      copy.pins++;
      this.evictable.delete(copy);
      this.files.ensure(copy, want);
      return copy;
    });
    const coming = pin.copies.flatMap((copy) => copy.coming ?? []);
    const ready = coming.length > 0 ? Promise.all(coming) : undefined;
    ready?.catch(() => {});
    return ready;
  }

  private add({ id, blob }: Want): Copy {
    const life = new AbortController();
    const copy: Copy = {
      id,
      blob,
      life,
      pins: 0,
      isDropped: false,
      isOnlyHere: false,
      coming: undefined,
      storing: undefined,
      checked: undefined,
    };
    this.copies.set(blob.key, copy);
    this.size += blob.size;
    if (!id) this.codeSize += blob.size;
    return copy;
  }

  private remove(copy: Copy): void {
    const { id, blob, isDropped } = copy;
    this.copies.delete(blob.key);
    this.evictable.delete(copy);
    this.onlyHere.delete(copy);
    this.size -= blob.size;
    if (!id) this.codeSize -= blob.size;
    if (id && !isDropped) this.tell({ type: "evicted", ids: [id] });
    this.files.remove(copy);
  }
}
