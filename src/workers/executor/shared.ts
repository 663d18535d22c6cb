import type { BlobContent } from "../../protocol/frames.js";
import { MIB } from "../../protocol/units.js";

const CAPACITY = 1024 * MIB;

/** Large arguments that `readonly` tasks share, so that each is decoded once. The least recently used go first. */
export class SharedValues {
  private readonly values = new Map<string, { value: unknown; size: number }>();
  private size = 0;

  readonly share = async ({ blob }: BlobContent, decode: () => Promise<unknown>): Promise<unknown> => {
    const entry = this.values.get(blob.key) ?? { value: await decode(), size: blob.size };
    this.drop([blob.key]);
    this.values.set(blob.key, entry);
    this.size += entry.size;
    for (const key of this.values.keys()) if (this.size > CAPACITY && key !== blob.key) this.drop([key]);
    return entry.value;
  };

  drop(keys: string[]): void {
    for (const key of keys) {
      this.size -= this.values.get(key)?.size ?? 0;
      this.values.delete(key);
    }
  }
}
