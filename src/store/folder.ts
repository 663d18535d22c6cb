import { link, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, ObjectLostError } from "../protocol/errors.js";
import type { Blob } from "../protocol/messages.js";
import type { Blobs, ListedBlob } from "../support/blobs.js";

/** Blobs as files, for an embedded cluster. They share a disk with its node's cache, so moving one is a hard link. */
export class FolderBlobs implements Blobs {
  constructor(private readonly folder: string) {}

  async put({ key }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    try {
      await (typeof source === "string" ? link(source, this.path(key)) : writeFile(this.path(key), source, { signal }));
    } catch (error) {
      await this.delete([key]);
      throw error;
    }
  }

  get({ key }: Blob, signal?: AbortSignal): Promise<Uint8Array> {
    return this.found(key, readFile(this.path(key), { signal }));
  }

  download({ key }: Blob, path: string): Promise<void> {
    return this.found(key, link(this.path(key), path));
  }

  async downloadExternal(url: string): Promise<void> {
    throw new ObjectLostError(`An embedded cluster has no S3 to read ${url} from.`);
  }

  async delete(keys: string[]): Promise<void> {
    await Promise.all(keys.map((key) => rm(this.path(key), { force: true })));
  }

  async *list(prefix: string): AsyncIterable<ListedBlob[]> {
    const keys = (await readdir(this.folder)).map(decodeURIComponent).filter((key) => key.startsWith(prefix));
    for (const key of keys) {
      const stats = await stat(this.path(key)).catch(() => undefined);
      if (stats) yield [{ key, size: stats.size, modified: stats.mtimeMs }];
    }
  }

  close(): void {}

  private path(key: string): string {
    return join(this.folder, encodeURIComponent(key));
  }

  private found<T>(key: string, reading: Promise<T>): Promise<T> {
    return reading.catch((error: unknown) => {
      throw codeOf(error) === "ENOENT" ? new ObjectLostError(`Blob ${key} is gone from ${this.folder}.`) : error;
    });
  }
}
