// The scheduler gives a silent node's room on targets to others. A node that cannot be heard must stop that work first.
import type { Order } from "../../protocol/frames.js";
import type { Millis } from "../../protocol/ids.js";
import { after } from "../../support/time.js";
import { monotonicNow } from "../protocol.js";

/** Parts of the node's timeout, counted from the last time at which it is known to have been heard. */
const LAPSE = 0.7;
const KILL = 0.85;
const WATCHDOG = 0.95;
/** The lease moves on in steps of at least this, so that a busy node does not set its timers for every batch. */
const STEP = 0.05;

interface LeaseEvents {
  /** Asks the core to confirm that the node is a member. The answer brings `at` to `confirmed`. */
  ask(at: Millis): void;
  /** Whatever still works on a limited target at `deadline` must be killed, even if this process is paused. */
  extended(deadline: Millis): void;
  lapsed(): void;
  /** What was told to stop has had its time. */
  expired(): void;
}

/** Whether the order starts something that a target's limit or rate counts. */
export function needsLease(order: Order): boolean {
  return "assignments" in order && order.assignments.some(({ charged }) => charged?.isLimited || charged?.isPaced);
}

/** How long a node may count on its room on targets. Times are those of `monotonicNow`. */
export class NodeLease {
  private heardAt: Millis = -Infinity;
  private askedAt: Millis = -Infinity;
  private cancelTimer: (() => void) | undefined;
  /** What the timer has yet to do. */
  private due: ("lapsed" | "expired")[] = [];

  constructor(
    private readonly timeout: Millis,
    private readonly events: LeaseEvents,
  ) {}

  get isHeld(): boolean {
    return monotonicNow() < this.heardAt + LAPSE * this.timeout;
  }

  /** The inbox has a batch that was sent at that time. After a lapse that proves nothing: it may have come too late. */
  delivered(sentAt: Millis): void {
    if (this.isHeld) this.extend(sentAt);
    else this.ask();
  }

  ask(): void {
    if (monotonicNow() - this.askedAt < STEP * this.timeout) return;
    this.askedAt = monotonicNow();
    this.events.ask(this.askedAt);
  }

  confirmed(at: Millis): void {
    if (monotonicNow() < at + LAPSE * this.timeout) this.extend(at);
  }

  close(): void {
    this.cancelTimer?.();
    this.due = [];
  }

  private extend(heardAt: Millis): void {
    if (heardAt < this.heardAt + STEP * this.timeout) return;
    this.heardAt = heardAt;
    this.due = ["lapsed", "expired"];
    this.wait();
    this.events.extended(heardAt + WATCHDOG * this.timeout);
  }

  private wait(): void {
    const [event] = this.due;
    this.cancelTimer?.();
    if (!event) return;
    const at = this.heardAt + (event === "lapsed" ? LAPSE : KILL) * this.timeout;
    this.cancelTimer = after(Math.max(0, at - monotonicNow()), () => {
      // A timer may fire early, and work that started in between would be missed.
      if (monotonicNow() >= at) this.events[this.due.shift() as typeof event]();
      this.wait();
    });
  }
}
