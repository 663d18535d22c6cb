// Timeouts of calls that share an event loop. A call's clock stands while another blocks that loop.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { AttemptId, Millis } from "../../protocol/ids.js";
import { after } from "../../support/time.js";
import { TURN_FILE } from "../protocol.js";
import { type DedicatedSlot, type DedicatedWork, type Executor, killExecutor } from "./work.js";

const LOOK_AGAIN: Millis = 50;
/** How long the loop may be blocked by something that is none of its calls. */
const PATIENCE: Millis = 2000;

/** The attempt whose code ran last, and so the one that blocks an executor that does not answer. */
export function lastToRun({ folder }: Executor): string {
  try {
    return readFileSync(join(folder, TURN_FILE), "latin1").trim();
  } catch {
    return "";
  }
}

export class SharedTimeouts {
  /** The calls that seem overdue, until their executor has said how long it was blocked. */
  private readonly asking = new WeakMap<Executor, Set<DedicatedWork>>();

  constructor(private readonly expire: (work: DedicatedWork) => void) {}

  start(work: DedicatedWork): void {
    work.clockStart = performance.now();
    this.wait(work);
  }

  onStalled({ works }: DedicatedSlot, by: AttemptId | null, millis: Millis): void {
    const now = performance.now();
    for (const work of works) if (work.id !== by) work.clockStart = Math.min(now, work.clockStart + millis);
  }

  onPong(executor: Executor): void {
    const works = this.asking.get(executor) ?? [];
    this.asking.delete(executor);
    for (const work of works) {
      if (work.phase !== "listed" || work.verdict || work.failure) continue;
      work.cancelTimer?.();
      this.expireIfDue(work);
    }
  }

  private expireIfDue(work: DedicatedWork): void {
    if (this.timeLeft(work) > 0) this.wait(work);
    else this.expire(work);
  }

  private timeLeft({ clockStart, order }: DedicatedWork): Millis {
    return clockStart + (order.spec.timeout as Millis) - performance.now();
  }

  private wait(work: DedicatedWork): void {
    work.cancelTimer = after(this.timeLeft(work), () => (this.timeLeft(work) > 0 ? this.wait(work) : this.ask(work)));
  }

  private ask(work: DedicatedWork, unclaimed: Millis = 0): void {
    const { executor, works } = work.dedicated;
    if (!executor) return;
    const last = lastToRun(executor);
    if (last === work.id) {
      // A stall that has just ended is reported before the file changes, but that report may still be unread.
      work.cancelTimer = after(LOOK_AGAIN, () => this.expireIfDue(work));
      return;
    }
    const blocker = [...works].find(({ id }) => id === last);
    if (unclaimed >= PATIENCE) return killExecutor(executor, "was blocked by something that an earlier task had left");
    if (!this.asking.has(executor)) executor.process.send({ type: "ping" });
    this.asking.set(executor, (this.asking.get(executor) ?? new Set<DedicatedWork>()).add(work));
    work.cancelTimer = after(LOOK_AGAIN, () => this.ask(work, blocker ? 0 : unclaimed + LOOK_AGAIN));
  }
}
