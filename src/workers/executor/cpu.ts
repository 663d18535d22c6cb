import type { Millis } from "../../protocol/ids.js";
import { deferred, type Deferred } from "../../support/time.js";

/** Whether an attempt has its CPU. It gives it back while it waits for other tasks, and has it again before it goes on. */
export class CpuLease {
  /** How long it has been without. */
  waited: Millis = 0;
  private waits = 0;
  /** Set from `blocked` until `resumed`. */
  private lent: { back: Deferred<void>; asked: boolean; since: Millis } | null = null;
  private ended = false;

  constructor(private readonly tell: (what: "blocked" | "resume") => void) {}

  async around<T>(promise: Promise<T>): Promise<T> {
    this.waits++;
    this.lendIfWaiting();
    try {
      return await promise;
    } finally {
      this.waits--;
      if (this.lent && !this.lent.asked) this.tell("resume");
      if (this.lent) this.lent.asked = true;
      await this.lent?.back.promise;
    }
  }

  resumed(): void {
    if (this.lent) this.waited += performance.now() - this.lent.since;
    this.lent?.back.resolve();
    this.lent = null;
    this.lendIfWaiting();
  }

  /** A stopped attempt unwinds without a CPU. */
  end(): void {
    this.ended = true;
    this.resumed();
  }

  /** Not at once: the task may first go on with what it has. */
  private lendIfWaiting(): void {
    if (this.waits === 0) return;
    setImmediate(() => {
      if (this.waits === 0 || this.lent || this.ended) return;
      this.lent = { back: deferred(), asked: false, since: performance.now() };
      this.tell("blocked");
    });
  }
}
