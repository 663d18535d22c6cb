import type { StepError } from "../handlers/step.js";
import { invalidate } from "../protocol/wire/envelopes.js";
import { clip } from "../protocol/units.js";
import type { Entry } from "./inbox.js";

/** After a step has thrown, replays its entries one at a time until the culprit shows, and rejects that alone. */
export class Quarantine {
  /** The entries that are still under suspicion. */
  private readonly suspects = new Set<string>();
  /** By entry, the reasons why some of its messages are rejected. The key null rejects it whole. */
  private readonly culprits = new Map<string, Map<number | null, string>>();

  get isActive(): boolean {
    return this.suspects.size > 0;
  }

  /** What the next step may be given. */
  screen(entries: Entry[]): Entry[] {
    return this.isActive ? entries.slice(0, 1).map((entry) => this.censor(entry)) : entries;
  }

  /** These entries are committed. */
  clear(entries: Entry[]): void {
    for (const { id } of entries) {
      this.suspects.delete(id as string);
      this.culprits.delete(id as string);
    }
  }

  /** Takes note of a throw, and says what follows from it. Undefined if no message can be blamed. */
  learn({ culprit, message }: StepError, entries: Entry[]): string | undefined {
    const ids = entries.flatMap(({ id }) => id ?? []);
    if (!this.isActive) {
      for (const id of ids) this.suspects.add(id);
      return ids.length > 0 ? "Its messages are replayed one at a time." : undefined;
    }
    const [id] = ids;
    if (!culprit || id === undefined) return undefined;
    const reasons = this.culprits.get(id) ?? new Map<number | null, string>();
    // If its stand-in throws too, the whole entry goes.
    const index = reasons.has(culprit.message) ? null : culprit.message;
    if (reasons.has(index)) return undefined;
    this.culprits.set(id, reasons.set(index, `the scheduler failed on it (${clip(message, 200)})`));
    return `${index === null ? "All" : `Message ${index}`} of inbox entry ${id} is rejected.`;
  }

  private censor(entry: Entry): Entry {
    const { id, body } = entry;
    const reasons = this.culprits.get(id as string);
    if (!reasons) return entry;
    if (body.kind === "produced" && !reasons.has(null)) {
      const submissions = body.submissions.map((submission, index) => ({ ...submission, problem: reasons.get(index) }));
      return { ...entry, body: { ...body, submissions } };
    }
    if (body.kind !== "batch" || reasons.has(null)) return { ...entry, body: { kind: "quiet" } };
    const messages = body.messages.map((message, index) => {
      const reason = reasons.get(index);
      return reason ? invalidate(message, reason) : message;
    });
    return { ...entry, body: { ...body, messages } };
  }
}
