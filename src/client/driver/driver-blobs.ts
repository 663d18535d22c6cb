// A driver's large values and files, on their way to and from the blob store.
import { mkdtempSync, readdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { join, sep } from "node:path";
import pLimit from "p-limit";
import { hashOf } from "../../loader/cache.js";
import { isAtRest, signatureOf } from "../../loader/file-hash.js";
import { messageOf, ObjectLostError } from "../../protocol/errors.js";
import type { FileInfo } from "../../protocol/values/files.js";
import type { BlobContent, Welcome } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import type { Encoded } from "../../protocol/values/values.js";
import type { Batcher } from "../../link/batcher.js";
import { type Blobs, describeBytes, describeFile, patiently } from "../../support/blobs.js";
import { removeTree, stampOf } from "../../support/files.js";
import type { FileSource } from "../runtime.js";
import type { Scope } from "../objects/scope.js";
import { readOrRemade, secure } from "../objects/securing.js";

const UPLOADS_AT_ONCE = 4;
const KEPT_PACKS = 32;

interface BlobParts {
  blobs: Blobs;
  batcher: Batcher;
  welcome: Welcome;
  scope: Scope;
  /** Aborts when the driver stops. */
  stopping: AbortSignal;
  onAway(error: Error): void;
}

/** Undefined for a file that has only just been written. */
function sourceOf(path: string, { name }: FileInfo): string | undefined {
  const stats = statSync(path);
  return isAtRest(stats) ? hashOf([hostname(), path, name, signatureOf(stats)]) : undefined;
}

export class DriverBlobs {
  readonly uploads = new Set<Promise<void>>();
  private readonly uploadSlot = pLimit(UPLOADS_AT_ONCE);
  private readonly packs = new Map<string, Promise<Uint8Array>>();
  private folder: string | undefined;

  constructor(private readonly parts: BlobParts) {}

  async put(name: string, bytes: Uint8Array): Promise<Blob> {
    const blob = describeBytes(this.parts.welcome.blobPrefix + name, bytes);
    await this.send(blob, bytes);
    return blob;
  }

  async putFile(name: string, path: string, file: FileInfo): Promise<Blob> {
    const { welcome, stopping } = this.parts;
    const blob = { key: welcome.blobPrefix + name, ...(await describeFile(path, stopping)), file };
    await this.send(blob, path);
    return blob;
  }

  upload(id: ObjectId, { bytes, refs }: Encoded): void {
    this.announce(id, refs, (name) => this.put(name, bytes));
  }

  /** A user's file is read where it is, so it must stay as it is until then. */
  uploadFile(id: ObjectId, { path, file, isSpare }: FileSource): void {
    const stamp = stampOf(path);
    const source = isSpare ? undefined : sourceOf(path, file);
    let reusing: Promise<unknown> | undefined;
    const put = async (name: string): Promise<Blob | undefined> => {
      if (await reusing) return undefined;
      const blob = await this.putFile(name, path, file);
      if (stampOf(path) === stamp) return source ? { ...blob, source } : blob;
      await this.parts.blobs.delete([blob.key]);
      throw new ObjectLostError(
        `${path} was changed while it was read. Leave it alone until wait() has its ref ready.`,
      );
    };
    this.announce(id, [], (name) => put(name).finally(() => isSpare && rm(path, { force: true })));
    // Right behind the announcement, since the scope may have ended by this file's turn.
    if (source) reusing = this.parts.scope.ask({ op: "reuse", source, upload: id }).catch(() => false);
  }

  async read(content: BlobContent, signal = this.parts.stopping): Promise<Uint8Array> {
    if (!content.range) return this.fetch(content, signal, (blob) => this.parts.blobs.get(blob, signal));
    const [start, size] = content.range;
    return Buffer.from((await this.readPack(content)).subarray(start, start + size));
  }

  download(content: BlobContent, path: string, signal = this.parts.stopping): Promise<void> {
    return this.fetch(content, signal, (blob) => this.parts.blobs.download(blob, path, signal));
  }

  scratch(): string {
    if (!this.folder) {
      this.folder = mkdtempSync(join(tmpdir(), "heddle-files-"));
      process.on("exit", this.removeScratch);
    }
    return mkdtempSync(this.folder + sep);
  }

  /** Removes one at once, so that a program that is killed later leaves nothing. */
  dropScratch(folder: string): void {
    removeTree(folder);
    if (this.folder && readdirSync(this.folder).length === 0) this.removeScratch();
  }

  readonly removeScratch = (): void => {
    process.off("exit", this.removeScratch);
    if (this.folder) removeTree(this.folder);
    this.folder = undefined;
  };

  /** The values in a pack are mostly read one after the other, so the last few packs are kept. */
  private readPack(content: BlobContent): Promise<Uint8Array> {
    const { packs } = this;
    const { key } = content.blob;
    const pack = packs.get(key) ?? this.read({ ...content, range: undefined });
    if (!packs.delete(key)) pack.catch(() => packs.delete(key));
    packs.set(key, pack);
    if (packs.size > KEPT_PACKS) packs.delete(packs.keys().next().value as string);
    return pack;
  }

  private send(blob: Blob, source: Uint8Array | string): Promise<void> {
    const { blobs, stopping, onAway } = this.parts;
    return patiently(() => blobs.put(blob, source, stopping), stopping, onAway);
  }

  private fetch<T>(content: BlobContent, signal: AbortSignal, transfer: (blob: Blob) => Promise<T>): Promise<T> {
    const { scope, stopping, onAway } = this.parts;
    const read = async ({ id, blob, isLocal }: BlobContent): Promise<T> => {
      if (isLocal) await secure(scope, id, false, signal);
      return patiently(() => (stopping.throwIfAborted(), transfer(blob)), signal, onAway);
    };
    return readOrRemade(scope, content, read, signal);
  }

  /** `put` gives nothing if the object has got its value in another way. */
  private announce(id: ObjectId, refs: ObjectId[], put: (name: string) => Promise<Blob | undefined>): void {
    const { batcher, welcome, stopping } = this.parts;
    batcher.push({ type: "upload", id, refs });
    const upload = this.uploadSlot(() => put(id.slice(welcome.sender.length + 1))).then(
      (blob) => blob && batcher.push({ type: "uploaded", id, blob }),
      (error: unknown) => {
        if (stopping.aborted) return;
        const message = `Object ${id} could not be stored. ${messageOf(error)}`;
        batcher.push({ type: "uploadFailed", id, error: { code: "OBJECT_LOST", message } });
      },
    );
    this.uploads.add(upload);
    void upload.then(() => this.uploads.delete(upload));
  }
}
