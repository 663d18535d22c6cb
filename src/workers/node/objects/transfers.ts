// Moves blobs to and from a node, a few at a time.
import { rm } from "node:fs/promises";
import pLimit from "p-limit";
import { codeOf, messageOf } from "../../../protocol/errors.js";
import type { BlobContent, Order } from "../../../protocol/frames.js";
import type { Millis, ObjectId } from "../../../protocol/ids.js";
import type { Blob, NodeMessage } from "../../../protocol/messages.js";
import { reviveError } from "../../../protocol/values/thrown.js";
import { type Blobs, patiently } from "../../../support/blobs.js";
import type { Log } from "../../../support/log.js";
import { deferred, type Deferred, within } from "../../../support/time.js";
import { Remade } from "../../failures.js";
import type { ExternalCall } from "../../protocol.js";
import type { Peers } from "./peers.js";

const FETCHES_AT_ONCE = 4;
const UPLOADS_AT_ONCE = 4;
const ASK_AGAIN: Millis = 500;

/** Where a blob may be had. Code has no `id`. */
export type Source = Pick<BlobContent, "blob" | "peers" | "isLocal"> & { id: ObjectId | null };

export class Transfers {
  private readonly fetchSlot = pLimit(FETCHES_AT_ONCE);
  private readonly uploadSlot = pLimit(UPLOADS_AT_ONCE);
  /** Blobs that their home nodes have been asked to store. */
  private readonly awaited = new Map<string, Deferred<true>>();

  constructor(
    private readonly blobs: Blobs,
    private readonly peers: Peers | undefined,
    private readonly tell: (message: NodeMessage) => void,
    private readonly log: Log,
  ) {}

  /** Writes a checked copy to `path`, and says whether a peer gave it. */
  async fetch(source: Source, path: string, signal: AbortSignal): Promise<boolean> {
    if (source.peers && (await this.fetchSlot(() => this.fromPeers(source, path, signal)))) return true;
    if (source.isLocal && source.id) await this.untilStored(source.id, source.blob.key, signal);
    const download = (): Promise<void> =>
      rm(path, { force: true }).then(() => this.blobs.download(source.blob, path, signal));
    await this.fetchSlot(() => this.patiently(download, signal));
    return false;
  }

  upload(blob: Blob, path: string, signal: AbortSignal): Promise<void> {
    return this.uploadSlot(() => this.patiently(() => this.blobs.put(blob, path, signal), signal));
  }

  /** An executor has no credentials of its own, so the node reads and writes users' `s3://` objects for it. */
  external({ op, url, path }: ExternalCall, signal: AbortSignal): Promise<string[] | void> {
    const { external } = this.blobs;
    const transfer = (): Promise<string[] | void> =>
      op === "describe"
        ? external.describe(url).then(({ tag }) => [tag])
        : op === "list"
          ? external.list(url, signal)
          : external[op](url, path, signal);
    return (op === "upload" ? this.uploadSlot : this.fetchSlot)(() => this.patiently(transfer, signal));
  }

  onSecured({ key, error, isRemade }: Extract<Order, { type: "secured" }>): void {
    if (isRemade) this.awaited.get(key)?.reject(new Remade("An input was lost with its node, and is made again."));
    else if (error) this.awaited.get(key)?.reject(reviveError(error));
    else this.awaited.get(key)?.resolve(true);
  }

  private patiently<T>(transfer: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return patiently(transfer, signal, ({ message }) => this.log.warn(message));
  }

  private async fromPeers({ peers = [], blob }: Source, path: string, signal: AbortSignal): Promise<boolean> {
    for (const peer of peers) {
      try {
        if (await this.peers?.download(peer, blob, path, signal)) return true;
      } catch (error) {
        if (signal.aborted || codeOf(error) === "ENOSPC") throw error;
        this.log.warn(
          `The node at ${peer} did not give a copy (${messageOf(error).replace(/\.$/, "")}). Fetching it elsewhere.`,
        );
      }
    }
    return false;
  }

  private async untilStored(id: ObjectId, key: string, signal: AbortSignal): Promise<void> {
    const answer = deferred<true>();
    this.awaited.set(key, answer);
    try {
      do {
        signal.throwIfAborted();
        this.tell({ type: "secure", id, key });
      } while (!(await within(ASK_AGAIN, answer.promise)));
    } finally {
      if (this.awaited.get(key) === answer) this.awaited.delete(key);
    }
  }
}
