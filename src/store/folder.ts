import { copyFile, link, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { codeOf, ObjectLostError } from "../protocol/errors.js";
import type { Blob } from "../protocol/messages.js";
import type { Blobs, External, ListedBlob } from "../support/blobs.js";
import { CLONE } from "../support/files.js";

async function noS3(url: string): Promise<never> {
  throw new ObjectLostError(`An embedded cluster has no S3 for ${url}: use a local path, or run on the services.`);
}

/** Blobs as files, for an embedded cluster. They share a disk with its node's cache, so moving one there is a hard link. */
export class FolderBlobs implements Blobs {
  readonly external: External = { download: noS3, upload: noS3, list: noS3 };

  constructor(private readonly folder: string) {}

  async put({ key }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    try {
      await (typeof source === "string"
        ? this.copy(source, this.path(key))
        : writeFile(this.path(key), source, { signal }));
    } catch (error) {
      await this.delete([key]);
      throw error;
    }
  }

  get({ key }: Blob, signal?: AbortSignal): Promise<Uint8Array> {
    return this.found(key, readFile(this.path(key), { signal }));
  }

  download({ key }: Blob, path: string): Promise<void> {
    return this.found(key, this.copy(this.path(key), path));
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

  /** Outside the node's folder a file is a user's, who may change it. */
  private copy(from: string, to: string): Promise<void> {
    const isOurs = [from, to].every((path) => path.startsWith(dirname(this.folder) + sep));
    return isOurs ? link(from, to) : copyFile(from, to, CLONE);
  }

  private path(key: string): string {
    return join(this.folder, encodeURIComponent(key));
  }

  private found<T>(key: string, reading: Promise<T>): Promise<T> {
    return reading.catch((error: unknown) => {
      throw codeOf(error) === "ENOENT" ? new ObjectLostError(`Blob ${key} is gone from ${this.folder}.`) : error;
    });
  }
}
