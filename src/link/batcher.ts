import type { Millis } from "../protocol/ids.js";
import type { Batch, Message } from "../protocol/messages.js";
import { KIB } from "../protocol/units.js";
import type { Membership } from "./link.js";
import { MessageQueue } from "./message-queue.js";

/** How long a release or a confirmation waits for a batch to ride on. */
const LAZY_DELAY: Millis = 25;
/** A confirmation of less than this earns hardly any credit, so it waits longer: each batch costs a commit. */
const LITTLE = { weight: 128 * KIB, delay: 250 };
const FIRST_RESEND: Millis = 500;
const LAST_RESEND: Millis = 2000;

/** Numbers a sender's batches and keeps one in flight, which gives order and exactly-once effect on any transport. */
export class Batcher {
  readonly queue = new MessageQueue();
  /** The last frame that the sender has applied. It rides on every batch. */
  confirmed = 0;

  private sentAt: Millis = 0;
  private credit = true;
  private seq = 0;
  private inFlight: Batch | null = null;
  private holds = 0;
  private readonly ahead: Message[] = [];
  private isStopped = false;
  private isSealed = false;
  /** The weight of what it has read and not yet confirmed. */
  private unconfirmed = 0;
  private immediate: NodeJS.Immediate | undefined;
  private lazy: NodeJS.Timeout | undefined;
  private lazyDelay: Millis = Infinity;
  private gathering: NodeJS.Timeout | undefined;
  private isUrgent = false;
  private resend: NodeJS.Timeout | undefined;
  private readonly afterQueue: (() => void)[] = [];
  private afterFlight: (() => void)[] = [];
  private readonly onDrained: (() => void)[] = [];

  /** A node's batch is acknowledged by the `inbox` that takes it; a driver's by a `reply` of the core. */
  constructor(
    private readonly membership: Membership,
    private readonly acknowledgedBy: "inbox" | "reply",
    /** Told how long ago an acknowledged batch was first sent. */
    private readonly onAcknowledged?: (waited: Millis) => void,
  ) {}

  /** How long the batch in flight has gone unacknowledged. */
  get waited(): Millis {
    return this.inFlight ? performance.now() - this.sentAt : 0;
  }

  push(message: Message): void {
    if (this.isSealed) return;
    this.queue.push(message);
    if (message.type === "release") this.flushWithin(LAZY_DELAY);
    else this.flushSoon();
  }

  /** Sends a message before all that is queued, even while that is held. */
  overtake(message: Message): void {
    if (this.isSealed) return;
    this.ahead.push(message);
    this.flushSoon();
  }

  /** For a message that many like it are about to follow. It waits for them, since each batch costs a commit. */
  gather(message: Message, patience: Millis): void {
    if (this.isSealed) return;
    this.queue.push(message);
    this.gathering ??= setTimeout(() => ((this.gathering = undefined), this.flushSoon()), patience);
  }

  /** Sends `confirmed` even if there is nothing else to say. */
  confirm(urgently: boolean, weight = LITTLE.weight): void {
    if (this.isSealed) return;
    this.unconfirmed += weight;
    if (urgently) this.flushSoon();
    else this.confirmLater();
  }

  acknowledge(seq: number, credit = true): void {
    const gainsCredit = credit && !this.credit;
    this.credit = credit;
    if (this.inFlight && seq >= this.inFlight.seq) {
      this.onAcknowledged?.(this.waited);
      this.inFlight = null;
      clearTimeout(this.resend);
      for (const callback of this.afterFlight.splice(0)) callback();
    } else if (!gainsCredit) {
      return;
    }
    if (this.gathering && !this.isUrgent) return;
    if (!this.queue.isEmpty || this.ahead.length + this.onDrained.length > 0) this.flushSoon();
    else if (this.unconfirmed > 0) this.confirmLater();
  }

  /** Nothing of the queue leaves until `ready` settles. */
  holdUntil(ready: Promise<unknown>): void {
    this.holds++;
    const go = (): void => {
      this.holds--;
      this.flushSoon();
    };
    ready.then(go, go);
  }

  /** Resolves once all that was said is acknowledged. */
  drained(): Promise<void> {
    this.flushSoon();
    return new Promise((resolve) => this.onDrained.push(resolve));
  }

  /** Calls back once all that has been said so far is acknowledged, whatever is said meanwhile. */
  whenDelivered(callback: () => void): void {
    if (this.queue.isEmpty) return this.inFlight ? void this.afterFlight.push(callback) : callback();
    this.afterQueue.push(callback);
    this.flushSoon();
  }

  /** What is queued still goes out, but nothing more is taken. */
  seal(): void {
    this.isSealed = true;
  }

  stop(): void {
    this.seal();
    this.isStopped = true;
    this.inFlight = null;
    clearTimeout(this.lazy);
    clearTimeout(this.gathering);
    clearTimeout(this.resend);
  }

  private flushSoon(): void {
    this.isUrgent = true;
    this.immediate ??= setImmediate(() => {
      this.immediate = undefined;
      this.flush();
    });
  }

  private confirmLater(): void {
    this.flushWithin(this.unconfirmed < LITTLE.weight ? LITTLE.delay : LAZY_DELAY);
  }

  /** A shorter wait replaces a longer one. Delays are compared, so that a release need not read the clock. */
  private flushWithin(delay: Millis): void {
    if (delay >= this.lazyDelay) return;
    this.lazyDelay = delay;
    clearTimeout(this.lazy);
    this.lazy = setTimeout(() => {
      this.lazyDelay = Infinity;
      if (!this.gathering) this.flush();
    }, delay).unref();
  }

  private flush(): void {
    if (this.inFlight || this.isStopped) return;
    const messages = this.holds > 0 ? [] : this.queue.take(this.credit);
    if (this.ahead.length > 0) messages.unshift(...this.ahead.splice(0));
    this.isUrgent = !this.queue.isEmpty;
    if (messages.length === 0 && this.unconfirmed === 0) {
      if (this.queue.isEmpty) for (const resolve of this.onDrained.splice(0)) resolve();
      return;
    }
    const { address, welcome } = this.membership;
    if (this.queue.isEmpty) this.afterFlight = this.afterQueue.splice(0);
    this.unconfirmed = 0;
    this.sentAt = performance.now();
    this.inFlight = {
      kind: "batch",
      sender: welcome.sender,
      address,
      seq: ++this.seq,
      confirmed: this.confirmed,
      messages,
    };

    this.transmit(this.inFlight, 0);
  }

  private transmit(batch: Batch, tries: number): void {
    const again = (): void => {
      if (this.inFlight !== batch) return;
      const delay = Math.min(LAST_RESEND, FIRST_RESEND * 2 ** tries);
      this.resend = setTimeout(() => this.transmit(batch, tries + 1), delay);
    };
    const isFinal = this.acknowledgedBy === "inbox";
    const sent = this.membership.channel.send(batch, tries > 0 && !isFinal);
    sent.then(isFinal ? () => this.acknowledge(batch.seq) : again, again);
  }
}
