const CAPACITY = 6;

/** A node's copies of blobs. */
export class Cache {
  /** By blob key, oldest first. */
  readonly copies = new Map();
  private readonly fetching = new Map();

  constructor(private readonly node) {}

  add(id, key, bytes) {
    this.copies.set(key, { id, bytes });
    if (this.copies.size <= CAPACITY) return;
    const [[oldest, copy]] = this.copies;
    this.copies.delete(oldest);
    this.node.world.count("evictions");
    this.node.send({ type: "evicted", ids: [copy.id] });
  }

  /** Calls back with the bytes, or with undefined if the blob is gone. One fetch serves all who ask meanwhile. */
  fetch({ id, blob: { key, size } }, callback) {
    const { node } = this;
    if (this.copies.has(key)) return callback(this.copies.get(key).bytes);
    if (this.fetching.has(key)) return this.fetching.get(key).push(callback);
    this.fetching.set(key, [callback]);
    node.after(node.world.random.int(1, 40), () => {
      const bytes = node.world.blobs.get(key);
      const callbacks = this.fetching.get(key);
      this.fetching.delete(key);
      node.world.count("fetches");
      node.send(bytes ? { type: "fetched", id, key, size } : { type: "evicted", ids: [id] });
      if (bytes) this.add(id, key, bytes);
      for (const each of callbacks) each(bytes);
    });
  }

  /** The core counts an input as a copy from its dispatch on, so it must hear of those that never came. */
  disown(contents) {
    const ids = contents.filter(({ blob }) => !this.copies.has(blob.key)).map(({ id }) => id);
    if (ids.length > 0) this.node.send({ type: "evicted", ids });
  }
}
