// Keeps an embedded cluster's tables on disk, from the first thing that is to outlast its program.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { CoreTables } from "../../core.js";
import { HeddleError, messageOf, UsageError } from "../../protocol/errors.js";
import type { Message } from "../../protocol/messages.js";
import type { Request } from "../../protocol/requests.js";
import { Loader } from "../../state/load.js";
import { startNotingChanges, takeChanges } from "../../state/stored.js";
import type { DiskStore } from "../../store/disk.js";
import type { FolderBlobs } from "../../store/folder.js";
import { takeLock } from "../../support/lock-file.js";

export const ROWS = "rows.mdb";
const STORING: ReadonlySet<Request["op"]> = new Set(["submit", "keep", "schedule", "kvSet", "send", "sweep"]);
/** Without the store, these would not see what is kept. */
const READING: ReadonlySet<Request["op"]> = new Set([
  ...(["lookup", "drop", "unschedule", "kvGet", "kvDelete", "kvKeys", "findActor", "findGroup"] as const),
  ...(["changeSweep", "forgive", "deleteSweep", "sweepStatus"] as const),
]);

export function isStoring(message: Message): boolean {
  if (message.type === "submit") return message.spec.cache !== undefined;
  if (message.type === "actor") return message.terms.detached;
  if (message.type !== "request") return false;
  return STORING.has(message.body.op) || (message.body.op === "group" && message.body.detached);
}

export function hasKeptWork(tables: CoreTables): boolean {
  const { standingJobs, tickets, archives, names, kv, mail, cache, closedRecords, segments } = tables;
  return [standingJobs, tickets, archives, names, kv, mail, cache, closedRecords, segments].some(
    ({ size }) => size > 0,
  );
}

export class Keeper {
  readonly blobFolder: string;
  /** Why it cannot have the folder. A program that has no use for it still runs. */
  obstacle: string | undefined;
  private store: DiskStore | undefined;
  private unlock: (() => void) | undefined;

  constructor(readonly folder: string) {
    this.blobFolder = join(folder, "blobs");
  }

  get isKeeping(): boolean {
    return this.store !== undefined;
  }

  get mayBegin(): boolean {
    return !this.store && this.obstacle === undefined;
  }

  /** Why the message cannot be handled, if so. It completes "… because". */
  refusalOf(message: Message): string | undefined {
    if (this.obstacle === undefined) return undefined;
    return isStoring(message) || (message.type === "request" && READING.has(message.body.op))
      ? this.obstacle
      : undefined;
  }

  /** Fills empty tables with what an earlier program has left, if anything. */
  async load(tables: CoreTables): Promise<void> {
    if (!existsSync(join(this.folder, ROWS))) return;
    const store = await this.open();
    if (!store || store.isEmpty) return void (await this.release(store));
    this.store = store;
    try {
      const loader = new Loader(tables);
      store.read(loader);
      Array.from(loader.link());
    } catch (cause) {
      await this.release(store);
      throw new UsageError(
        `The work in ${this.folder} cannot be loaded. ${messageOf(cause)} Move the folder away to start afresh.`,
        { cause },
      );
    }
  }

  /** From now on the tables are kept, unless something stands in the way. */
  async begin(tables: CoreTables, blobs: FolderBlobs): Promise<void> {
    let store: DiskStore | undefined;
    try {
      store = await this.open();
      if (store && !store.isEmpty)
        this.obstacle = `another program has kept work in ${this.folder} since this one started: run this one again`;
      if (!store || this.obstacle) return await this.release(store);
      rmSync(this.blobFolder, { recursive: true, force: true });
      await blobs.moveTo(this.blobFolder);
    } catch (error) {
      if (error instanceof HeddleError) throw error;
      this.obstacle = `${this.folder} cannot be written (${messageOf(error)}): free some space, or give the program another "persist", or false`;
      return this.release(store);
    }
    this.store = store;
    startNotingChanges(tables);
  }

  /** Undefined if there is nothing to wait for. */
  commit(tables: CoreTables): Promise<void> | undefined {
    const changes = this.store && takeChanges(tables);
    return changes?.length ? this.store?.commit(changes) : undefined;
  }

  /** A folder that has nothing for a later program is removed. */
  async close(isEmpty: boolean): Promise<void> {
    if (!this.store) return;
    await this.store.close();
    if (isEmpty) {
      // The rows first: blobs without them are only removed, and rows without their blobs would be damage.
      rmSync(join(this.folder, ROWS));
      rmSync(this.folder, { recursive: true, force: true });
      if (readdirSync(dirname(this.folder)).length === 0) rmSync(dirname(this.folder), { recursive: true });
    }
    await this.release(undefined);
  }

  private async open(): Promise<DiskStore | undefined> {
    const { folder } = this;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.unlock = takeLock(join(folder, "lock"));
    if (!this.unlock) {
      this.obstacle = `another process has the kept work in ${folder}: end that one, or give each program a "persist" of its own`;
      return undefined;
    }
    try {
      if (!existsSync(join(folder, ".gitignore"))) writeFileSync(join(folder, ".gitignore"), "*\n");
      return new (await import("../../store/disk.js")).DiskStore(join(folder, ROWS));
    } catch (error) {
      this.unlock();
      throw error;
    }
  }

  private async release(store: DiskStore | undefined): Promise<void> {
    await store?.close();
    this.unlock?.();
    this.store = undefined;
  }
}
