import { createHash } from "node:crypto";

export const REMADE = Symbol("remade");

/** A node's blobs of `durable: false`, and its waits for those of other nodes. */
export class Locals {
  readonly blobs = new Map();
  private readonly awaited = new Map();

  constructor(private readonly node) {}

  add(bytes) {
    const crc32 = createHash("md5").update(bytes).digest().readUInt32BE();
    const blob = { ...this.node.newBlob(), size: 2e5, crc32 };
    this.blobs.set(blob.key, bytes);
    this.node.world.localBlobs.add(blob.key);
    return blob;
  }

  store({ id, key }) {
    if (this.blobs.has(key)) this.node.world.blobs.set(key, this.blobs.get(key));
    this.node.send({ type: "stored", id, key, isLost: !this.blobs.has(key) });
  }

  /** Calls back with the bytes, with undefined if they are lost for good, or with `REMADE`. */
  fetch({ id, blob: { key } }, callback) {
    const { node, awaited, blobs } = this;
    if (blobs.has(key)) return callback(blobs.get(key));
    if (awaited.get(key)?.push(callback)) return;
    awaited.set(key, [callback]);
    const ask = () => awaited.has(key) && (node.send({ type: "secure", id, key }), node.after(200, ask));
    ask();
  }

  onSecured({ key, error, isRemade }) {
    const callbacks = this.awaited.get(key) ?? [];
    this.awaited.delete(key);
    for (const callback of callbacks) callback(isRemade ? REMADE : error ? undefined : this.node.world.blobs.get(key));
  }
}
