// What a replay has yet to be given.
import Denque from "denque";
import type { ObjectId } from "../../protocol/ids.js";
import type { Entry } from "../../protocol/workflows.js";

export class Journal {
  /** In the order in which the run first got them. */
  readonly outcomes = new Denque<Entry>();
  /** Calls give their refs at once, so they go by name. */
  private readonly calls = new Map<string, Entry>();
  private readonly spares = new Map<string, Entry[]>();

  constructor(entries: Iterable<Entry>) {
    for (const entry of entries) {
      const { name, kind, isSpare } = entry;
      if (kind === "call") this.calls.set(name, entry);
      else if (!isSpare) this.outcomes.push(entry);
      else if (!this.spares.get(name)?.push(entry)) this.spares.set(name, [entry]);
    }
  }

  /** The call's outputs. None if it is to be made again, and undefined if it is new. */
  takeCall(name: string): ObjectId[] | undefined {
    const entry = this.calls.get(name);
    this.calls.delete(name);
    return entry?.refs;
  }

  takeSpare(name: string): Entry | undefined {
    return this.spares.get(name)?.shift();
  }

  /** The first call that the run once made, and has not made again yet. */
  missedCall(): string | undefined {
    for (const { name, isSpare, refs } of this.calls.values()) if (!isSpare && refs.length > 0) return name;
    return undefined;
  }
}
