// A driver's large values and files, on their way to and from the blob store.
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import pLimit from "p-limit";
import { messageOf, ObjectLostError } from "../protocol/errors.js";
import type { BlobContent, Welcome } from "../protocol/frames.js";
import type { ObjectId } from "../protocol/ids.js";
import type { Blob } from "../protocol/messages.js";
import type { Encoded } from "../protocol/values.js";
import type { Batcher } from "../support/batcher.js";
import { describeBytes, describeFile, patiently } from "../support/blobs.js";
import type { Blobs } from "../support/blobs.js";
import { removeTree, stampOf } from "../support/files.js";
import type { FileSource } from "./runtime.js";
import { Scope } from "./scope.js";
import { secure } from "./securing.js";

const UPLOADS_AT_ONCE = 4;

interface BlobParts {
  blobs: Blobs;
  batcher: Batcher;
  welcome: Welcome;
  scope: Scope;
  /** Aborts when the driver stops. */
  stopping: AbortSignal;
  onAway(error: Error): void;
}

export class DriverBlobs {
  readonly uploads = new Set<Promise<void>>();
  private readonly uploadSlot = pLimit(UPLOADS_AT_ONCE);
  private folder: string | undefined;

  constructor(private readonly parts: BlobParts) {}

  async put(name: string, bytes: Uint8Array): Promise<Blob> {
    const blob = describeBytes(this.parts.welcome.blobPrefix + name, bytes);
    await this.send(blob, bytes);
    return blob;
  }

  upload(id: ObjectId, { bytes, refs }: Encoded): void {
    this.announce(id, refs, (name) => this.put(name, bytes));
  }

  /** A user's file is read where it is, so it must stay as it is until then. */
  uploadFile(id: ObjectId, { path, file, isSpare }: FileSource): void {
    const stamp = stampOf(path);
    const put = async (name: string): Promise<Blob> => {
      const { welcome, stopping, blobs } = this.parts;
      const blob = { key: welcome.blobPrefix + name, ...(await describeFile(path, stopping)), file };
      await this.send(blob, path);
      if (stampOf(path) === stamp) return blob;
      await blobs.delete([blob.key]);
      throw new ObjectLostError(
        `${path} was changed while it was read. Leave it alone until wait() has its ref ready.`,
      );
    };
    this.announce(id, [], (name) => put(name).finally(() => isSpare && rm(path, { force: true })));
  }

  read(content: BlobContent, signal = this.parts.stopping): Promise<Uint8Array> {
    return this.fetch(content, signal, () => this.parts.blobs.get(content.blob, signal));
  }

  download(content: BlobContent, path: string, signal = this.parts.stopping): Promise<void> {
    return this.fetch(content, signal, () => this.parts.blobs.download(content.blob, path, signal));
  }

  scratch(): string {
    if (!this.folder) {
      this.folder = mkdtempSync(join(tmpdir(), "heddle-files-"));
      process.on("exit", this.removeScratch);
    }
    return mkdtempSync(this.folder + sep);
  }

  readonly removeScratch = (): void => {
    process.off("exit", this.removeScratch);
    if (this.folder) removeTree(this.folder);
    this.folder = undefined;
  };

  private send(blob: Blob, source: Uint8Array | string): Promise<void> {
    const { blobs, stopping, onAway } = this.parts;
    return patiently(() => blobs.put(blob, source, stopping), stopping, onAway);
  }

  private async fetch<T>({ id, isLocal }: BlobContent, signal: AbortSignal, transfer: () => Promise<T>): Promise<T> {
    const { scope, stopping, onAway } = this.parts;
    if (isLocal) await secure(scope, id, false, signal);
    return patiently(() => (stopping.throwIfAborted(), transfer()), signal, onAway);
  }

  private announce(id: ObjectId, refs: ObjectId[], put: (name: string) => Promise<Blob>): void {
    const { batcher, welcome, stopping } = this.parts;
    batcher.push({ type: "upload", id, refs });
    const upload = this.uploadSlot(() => put(id.slice(welcome.sender.length + 1))).then(
      (blob) => batcher.push({ type: "uploaded", id, blob }),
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
