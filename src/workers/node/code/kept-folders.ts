import { rm } from "node:fs/promises";
import type { Millis } from "../../../protocol/ids.js";
import { after } from "../../../support/time.js";

interface KeptFolder {
  readonly key: string;
  /** Its own, even among folders of the same key, so that none meets the remains of another. */
  readonly path: string;
  readonly done: Promise<void>;
  readonly life: AbortController;
  users: number;
  hasFailed: boolean;
  cancelRemoval: (() => void) | undefined;
}

export function removeLater(path: string): void {
  rm(path, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

/** Folders that are slow to fill. Each is filled once, however many want it, and removed a while after its last use. */
export class KeptFolders {
  private readonly kept = new Map<string, KeptFolder>();
  private started = 0;

  /** For `failureMemory`, a failure answers for its key. */
  constructor(
    private readonly prefix: string,
    private readonly keep: Millis,
    private readonly failureMemory: Millis,
  ) {}

  /** `release` is due for each call. */
  use(key: string, fill: (path: string, signal: AbortSignal) => Promise<void>): KeptFolder {
    const folder = this.kept.get(key) ?? this.start(key, fill);
    folder.users++;
    if (!folder.hasFailed) folder.cancelRemoval?.();
    return folder;
  }

  release(folder: KeptFolder): void {
    if (--folder.users === 0 && !folder.hasFailed) this.removeAfter(this.keep, folder);
  }

  /** The folders go with the node's. */
  close(): void {
    for (const folder of this.kept.values()) this.forget(folder);
  }

  private start(key: string, fill: Parameters<KeptFolders["use"]>[1]): KeptFolder {
    const path = `${this.prefix}-${++this.started}`;
    const life = new AbortController();
    const done = fill(path, life.signal);
    const folder: KeptFolder = { key, path, done, life, users: 0, hasFailed: false, cancelRemoval: undefined };
    done.catch(() => {
      folder.hasFailed = true;
      this.removeAfter(this.failureMemory, folder);
    });
    this.kept.set(key, folder);
    return folder;
  }

  private removeAfter(millis: Millis, folder: KeptFolder): void {
    if (folder.life.signal.aborted) return;
    const remove = (): void => removeLater(folder.path);
    folder.cancelRemoval?.();
    folder.cancelRemoval = after(millis, () => {
      this.forget(folder);
      folder.done.then(remove, remove);
    });
  }

  private forget({ key, life, cancelRemoval }: KeptFolder): void {
    this.kept.delete(key);
    cancelRemoval?.();
    life.abort();
  }
}
