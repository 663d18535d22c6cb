// Large arguments that a foreign process keeps, so that each crosses the socket once.
import { MIB } from "../../../protocol/units.js";
import { writeFrame } from "./frames.js";
import { encodeArguments, KeptValue } from "./values.js";

const CAPACITY = 512 * MIB;

interface Entry {
  readonly size: number;
  /** How many calls are about to name it. */
  users: number;
}

/** What one process has, by blob key. The least recently used go first. */
export class KeptValues {
  private readonly entries = new Map<string, Entry>();
  private size = 0;

  constructor(private readonly send: (frame: Uint8Array[]) => void) {}

  /** Gives what stands for the value in a call, and sends the value unless the process has it. */
  async use(key: string, size: number, decode: () => Promise<unknown>): Promise<KeptValue> {
    const value = this.entries.has(key) ? undefined : await decode();
    let entry = this.entries.get(key);
    if (!entry) {
      const { json, bytes } = encodeArguments([value]);
      const frame = writeFrame({ type: "keep", key, value: json[0] }, bytes);
      this.makeRoom(size);
      this.send(frame);
      this.size += size;
      entry = { size, users: 0 };
    }
    const used = entry;
    used.users++;
    this.entries.delete(key);
    this.entries.set(key, used);
    return new KeptValue(key, () => used.users--);
  }

  drop(keys: string[]): void {
    const dropped = keys.filter((key) => this.entries.get(key)?.users === 0);
    for (const key of dropped) {
      this.size -= this.entries.get(key)?.size ?? 0;
      this.entries.delete(key);
    }
    if (dropped.length > 0) this.send(writeFrame({ type: "drop", keys: dropped }));
  }

  private makeRoom(size: number): void {
    for (const key of this.entries.keys()) if (this.size + size > CAPACITY) this.drop([key]);
  }
}
