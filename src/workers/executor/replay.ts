// A retried generator starts from its first item. One running hash tells whether it repeats what its stream has.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Assignment } from "../../protocol/frames.js";
import { digest } from "../../protocol/values/hash.js";
import { show } from "../../protocol/units.js";

/** The items of one attempt at a stream. */
export class Replay {
  /** How many items the attempt has made, and the hash of them all. */
  count = 0;
  hash = "";

  constructor(private readonly stored: Pick<NonNullable<Assignment["positions"]>, "from" | "hash">) {}

  /** Whether an earlier attempt has stored an item that this one has yet to make. */
  get isBehind(): boolean {
    return this.count < this.stored.from;
  }

  /** False if the attempt has caught up with other items than the stored ones. */
  add(itemHash: string): boolean {
    this.hash = digest(this.hash + itemHash);
    return ++this.count !== this.stored.from || this.hash === this.stored.hash;
  }

  /** For an attempt that has made other items, or has ended while it was behind. */
  mismatch(task: string): ErrorRecord {
    const { from } = this.stored;
    const given = from === 1 ? "the item" : `the ${from} items`;
    const how = this.isBehind ? `it ended after ${this.count}` : "it yielded others";
    const message =
      `The stream ${show(task)} was retried, and did not repeat ${given} that it had already given: ${how}. ` +
      "Make the generator yield the same items in the same order each time, or call it again and read from the start.";
    return { code: "REJECTED", message };
  }
}
