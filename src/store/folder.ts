import { copyFile, cp, link, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { codeOf, ObjectLostError } from "../protocol/errors.js";
import type { Blob } from "../protocol/messages.js";
import type { Blobs, External } from "../support/blobs.js";
import { CLONE } from "../support/files.js";

async function noS3(url: string): Promise<never> {
  throw new ObjectLostError(`An embedded cluster has no S3 for ${url}: use a local path, or run on the services.`);
}

/** Blobs as files, for an embedded cluster. Within its node's folder, moving one to the cache is a hard link. */
export class FolderBlobs implements Blobs {
  readonly external: External = { describe: noS3, download: noS3, upload: noS3, list: noS3 };
  private readonly underWay = new Set<Promise<unknown>>();
  private moving: Promise<void> | undefined;

  /** `own` is the node's folder. */
  constructor(
    private folder: string,
    private readonly own: string,
  ) {}

  put({ key }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    return this.at(key, (path) =>
      (typeof source === "string" ? this.copy(source, path) : writeFile(path, source, { signal })).catch(
        async (error: unknown) => {
          await rm(path, { force: true });
          throw error;
        },
      ),
    );
  }

  get({ key }: Blob, signal?: AbortSignal): Promise<Uint8Array> {
    return this.found(
      key,
      this.at(key, (path) => readFile(path, { signal })),
    );
  }

  download({ key }: Blob, to: string): Promise<void> {
    return this.found(
      key,
      this.at(key, (path) => this.copy(path, to)),
    );
  }

  async delete(keys: string[]): Promise<void> {
    await Promise.all(keys.map((key) => this.at(key, (path) => rm(path, { force: true }))));
  }

  async keys(): Promise<string[]> {
    return (await readdir(this.folder)).map(decodeURIComponent);
  }

  /** Takes all blobs to another folder. Whatever is asked meanwhile waits. */
  async moveTo(folder: string): Promise<void> {
    const move = async (): Promise<void> => {
      await Promise.allSettled(this.underWay);
      const from = this.folder;
      await cp(from, folder, { recursive: true, mode: CLONE });
      this.folder = folder;
      await rm(from, { recursive: true });
    };
    await (this.moving = move()).finally(() => (this.moving = undefined));
  }

  private async at<T>(key: string, use: (path: string) => Promise<T>): Promise<T> {
    if (this.moving) await this.moving.catch(() => {});
    const using = use(join(this.folder, encodeURIComponent(key)));
    this.underWay.add(using);
    return using.finally(() => this.underWay.delete(using));
  }

  /** Outside the node's folder a file may be a user's, who may change it, or on another disk. */
  private copy(from: string, to: string): Promise<void> {
    const isOurs = [from, to].every((path) => path.startsWith(this.own + sep));
    return isOurs ? link(from, to) : copyFile(from, to, CLONE);
  }

  private found<T>(key: string, reading: Promise<T>): Promise<T> {
    return reading.catch((error: unknown) => {
      throw codeOf(error) === "ENOENT" ? new ObjectLostError(`Blob ${key} is gone from ${this.folder}.`) : error;
    });
  }
}
