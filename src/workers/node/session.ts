import Denque from "denque";
import { type ErrorRecord, ROLLED_BACK } from "../../protocol/errors.js";
import { type Frame, isNextOrder, type OrderFrame } from "../../protocol/frames.js";
import type { AttemptId, Millis } from "../../protocol/ids.js";
import { Batcher } from "../../link/batcher.js";
import { join, type Membership } from "../../link/link.js";
import { deferred, pause, tryWithin } from "../../support/time.js";
import { monotonicNow } from "../protocol.js";
import { type NodeParts, OrderRunner } from "./order-runner.js";
import { needsLease, NodeLease } from "./lease.js";
import { hasStarted } from "./work.js";

/** How long leaving waits for its last reports to reach the inbox. */
const LEAVE_TIMEOUT: Millis = 2000;

/** One life of a node: from its hello until it leaves, or learns that the core has given it up. */
export class Session {
  private readonly dismissal = deferred<string>();
  /** Resolves with the core's reason. */
  readonly dismissed = this.dismissal.promise;
  private readonly decommission = deferred<undefined>();
  /** Resolves when an operator has told it to go for good. */
  readonly decommissioned = this.decommission.promise;
  private isForGood = false;
  private readonly batcher: Batcher;
  private readonly runner: OrderRunner;
  private readonly lease: NodeLease | undefined;
  /** Frames that wait for the lease, and the last that has come. */
  private readonly unapplied = new Denque<OrderFrame>();
  private last: Pick<OrderFrame, "seq" | "epoch"> | undefined;
  private readonly heartbeat: NodeJS.Timeout;
  private isOver = false;

  private constructor(
    private readonly membership: Membership,
    parts: NodeParts,
  ) {
    this.batcher = new Batcher(membership, "inbox", (waited) => this.lease?.delivered(monotonicNow() - waited));
    const onDecommission = (): void => {
      parts.log.info("It is decommissioned: running tasks may end, and then it exits.");
      this.isForGood = true;
      this.decommission.resolve(undefined);
    };
    this.runner = new OrderRunner({ ...parts, membership, batcher: this.batcher, onDecommission });
    this.batcher.push({ type: "join" });
    // In the scheduler's own process, a node cannot be cut off from it.
    if (!parts.link.isEmbedded) {
      this.lease = new NodeLease(membership.welcome.timeout, {
        ask: (at) => this.batcher.push({ type: "renew", at }),
        extended: (deadline) => this.runner.watchLimitedWork(deadline),
        lapsed: () => this.runner.stopLimitedWork(),
        expired: () => this.runner.killLimitedWork(),
      });
      this.lease.ask();
    }
    this.heartbeat = setInterval(() => this.beat(), membership.welcome.heartbeat);
  }

  /** Waits for a scheduler until `signal` aborts. */
  static async open(parts: NodeParts, signal: AbortSignal): Promise<Session> {
    const { config, link, peers, log } = parts;
    const opened = deferred<Session>();
    let session: Session | undefined = undefined;
    const onFrame = (frame: Frame): void =>
      session ? session.receive(frame) : void opened.promise.then((own) => own.receive(frame));
    const membership = await join(link, { ...config.profile, peer: peers?.address }, onFrame, (millis) => {
      signal.throwIfAborted();
      if (millis % 60_000 === 3000)
        log.warn(`Waiting for a scheduler of ${link.description}. Start one with "heddle scheduler".`);
    });
    opened.resolve((session = new Session(membership, parts)));
    return session;
  }

  /** Resolves once all that it has said, its `join` first, is in the inbox. */
  flushed(): Promise<unknown> {
    return Promise.race([this.batcher.drained(), this.dismissed]);
  }

  /** Lets running tasks end until `deadline` aborts, hands back the rest, and stores what only it has until `halt` does. */
  async leave(deadline: AbortSignal, halt: AbortSignal): Promise<void> {
    const { runner, batcher } = this;
    const settle = async (signal: AbortSignal): Promise<void> => {
      while (runner.works.size > 0 && !signal.aborted && !this.isOver) await pause(20, signal);
    };
    batcher.push({ type: "drain" });
    runner.drain();
    await settle(deadline);
    runner.stopAll();
    await settle(AbortSignal.timeout(1000));
    while (runner.hasOnlyCopies && !halt.aborted && !this.isOver) await pause(20, halt);
    clearInterval(this.heartbeat);
    batcher.push({ type: "leave", isForGood: this.isForGood });
    batcher.seal();
    await tryWithin(LEAVE_TIMEOUT, this.flushed());
  }

  async close(): Promise<void> {
    this.isOver = true;
    clearInterval(this.heartbeat);
    this.batcher.stop();
    this.lease?.close();
    await Promise.all([this.runner.close(), this.membership.channel.close()]);
  }

  private receive(frame: Frame): void {
    if (this.isOver) return;
    if (frame.type === "gone") return this.end(frame.error);
    if (frame.type === "renewed") {
      this.lease?.confirmed(frame.at);
      if (this.unapplied.isEmpty()) return;
    } else if (frame.type !== "orders") {
      return;
    } else if (!isNextOrder(frame, this.last)) {
      return this.end(ROLLED_BACK);
    } else {
      this.last = { seq: frame.seq, epoch: frame.epoch };
      this.unapplied.push(frame);
    }
    this.applyOrders();
    this.batcher.confirm(frame.type === "orders" && frame.orders.length > 32);
  }

  private end({ message }: ErrorRecord): void {
    this.isOver = true;
    this.dismissal.resolve(message);
  }

  private applyOrders(): void {
    const { batcher, unapplied, lease } = this;
    for (let next = unapplied.peekFront(); next; next = unapplied.peekFront()) {
      // The order may be old, and its room another's by now.
      if (lease && !lease.isHeld && next.orders.some(needsLease)) return lease.ask();
      unapplied.shift();
      batcher.confirmed = next.seq;
      for (const order of next.orders) this.runner.apply(order);
    }
  }

  private beat(): void {
    // During an outage they would only pile up. Any batch is a sign of life.
    if (this.batcher.waited > this.membership.welcome.heartbeat) return;
    const started: AttemptId[] = [];
    const unstarted: AttemptId[] = [];
    for (const work of this.runner.works.values()) (hasStarted(work) ? started : unstarted).push(work.id);
    this.batcher.push({ type: "heartbeat", applied: this.batcher.confirmed, started, unstarted });
  }
}
