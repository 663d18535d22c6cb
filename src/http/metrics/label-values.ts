// Bounds the values of labels, within a scrape and from one to the next.
import type { Millis } from "../../protocol/ids.js";
import { CPU, MEMORY } from "../../protocol/resources.js";

export const OTHER = "(other)";
const UNUSED_LIFE: Millis = 3_600_000;
const PLAIN_NAME = /^[\w./:-]{1,64}$/;

/** A fixed number of places. A value keeps its place until it has not been used for an hour. */
class BoundedValues {
  private readonly usedAt = new Map<string, Millis>();

  constructor(private readonly places: number) {}

  get values(): string[] {
    return [...this.usedAt.keys()];
  }

  has(value: string): boolean {
    return this.usedAt.has(value);
  }

  admit(value: string): boolean {
    if (!this.has(value) && this.usedAt.size >= this.places) return false;
    this.usedAt.set(value, performance.now());
    return true;
  }

  expire(): void {
    for (const [value, at] of this.usedAt) if (performance.now() - at > UNUSED_LIFE) this.usedAt.delete(value);
  }
}

/** The label values of one partition. */
export class LabelValues {
  readonly queues = new BoundedValues(100);
  readonly nodes = new BoundedValues(200);
  readonly shapes = new BoundedValues(30);
  /** Operators' names have places of their own, which users' cannot fill. */
  private readonly offered = new BoundedValues(32);
  private readonly asked = new BoundedValues(16);

  /** Those that were seen lately stay in a scrape as 0, since an autoscaler takes a missing series for a fault. */
  get resources(): string[] {
    return [...new Set([CPU, MEMORY, ...this.offered.values, ...this.asked.values])];
  }

  /** A resource that a node or the tenant file names. */
  offeredResource(name: string): string {
    return this.resource(name, this.offered);
  }

  /** A resource that a user names. */
  askedResource(name: string): string {
    return this.resource(name, this.offered.has(name) ? this.offered : this.asked);
  }

  expire(): void {
    for (const each of [this.queues, this.nodes, this.shapes, this.offered, this.asked]) each.expire();
  }

  private resource(name: string, among: BoundedValues): string {
    return name === CPU || name === MEMORY || (PLAIN_NAME.test(name) && among.admit(name)) ? name : OTHER;
  }
}
