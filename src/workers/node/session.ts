import type { Frame, OrderFrame } from "../../protocol/frames.js";
import type { AttemptId, Millis } from "../../protocol/ids.js";
import { Batcher } from "../../support/batcher.js";
import { join } from "../../support/link.js";
import type { Admission } from "../../support/link.js";
import { deferred, pause, tryWithin } from "../../support/time.js";
import { Governor } from "./governor.js";
import type { NodeParts } from "./governor.js";
import { hasStarted } from "./work.js";

/** How long leaving waits for its last reports to reach the inbox. */
const FAREWELL: Millis = 2000;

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
  private readonly governor: Governor;
  /** Frames that have overtaken an earlier one. */
  private readonly early = new Map<number, OrderFrame>();
  private readonly heartbeat: NodeJS.Timeout;
  private isOver = false;

  private constructor(
    private readonly admission: Admission,
    parts: NodeParts,
  ) {
    this.batcher = new Batcher(admission, "inbox");
    const onDecommission = (): void => {
      parts.log.info("It is decommissioned: running tasks may end, and then it exits.");
      this.isForGood = true;
      this.decommission.resolve(undefined);
    };
    this.governor = new Governor({ ...parts, admission, batcher: this.batcher, onDecommission });
    this.batcher.push({ type: "join" });
    this.heartbeat = setInterval(() => this.beat(), admission.welcome.heartbeat);
  }

  /** Waits for a scheduler until `signal` aborts. */
  static async open(parts: NodeParts, signal: AbortSignal): Promise<Session> {
    const { config, link, peers, log } = parts;
    const opened = deferred<Session>();
    let session: Session | undefined = undefined;
    const onFrame = (frame: Frame): void =>
      session ? session.receive(frame) : void opened.promise.then((own) => own.receive(frame));
    const admission = await join(link, { ...config.profile, peer: peers?.address }, onFrame, (millis) => {
      signal.throwIfAborted();
      if (millis % 60_000 === 3000)
        log.warn(`Waiting for a scheduler of ${link.description}. Start one with "heddle scheduler".`);
    });
    opened.resolve((session = new Session(admission, parts)));
    return session;
  }

  /** Resolves once all that it has said, its `join` first, is in the inbox. */
  flushed(): Promise<unknown> {
    return Promise.race([this.batcher.drained(), this.dismissed]);
  }

  /** Lets running tasks end until `deadline` aborts, hands back the rest, and stores what only it has until `halt` does. */
  async leave(deadline: AbortSignal, halt: AbortSignal): Promise<void> {
    const { governor, batcher } = this;
    const settle = async (signal: AbortSignal): Promise<void> => {
      while (governor.works.size > 0 && !signal.aborted && !this.isOver) await pause(20, signal);
    };
    batcher.push({ type: "drain" });
    governor.drain();
    await settle(deadline);
    governor.stopAll();
    await settle(AbortSignal.timeout(1000));
    while (governor.hasOnlyCopies && !halt.aborted && !this.isOver) await pause(20, halt);
    clearInterval(this.heartbeat);
    batcher.push({ type: "leave", isForGood: this.isForGood });
    batcher.seal();
    await tryWithin(FAREWELL, this.flushed());
  }

  async close(): Promise<void> {
    this.isOver = true;
    clearInterval(this.heartbeat);
    this.batcher.stop();
    await Promise.all([this.governor.close(), this.admission.channel.close()]);
  }

  private receive(frame: Frame): void {
    if (this.isOver) return;
    if (frame.type === "gone") {
      this.isOver = true;
      return this.dismissal.resolve(frame.error.message);
    }
    if (frame.type !== "orders") return;
    const { batcher, early } = this;
    if (frame.seq > batcher.confirmed) early.set(frame.seq, frame);
    for (let next = early.get(batcher.confirmed + 1); next; next = early.get(batcher.confirmed + 1)) {
      early.delete(++batcher.confirmed);
      batcher.applied.set(next.epoch, next.seq);
      for (const order of next.orders) this.governor.obey(order);
    }
    batcher.confirm(frame.orders.length > 32);
  }

  private beat(): void {
    // During an outage they would only pile up. Any batch is a sign of life.
    if (this.batcher.waited > this.admission.welcome.heartbeat) return;
    const started: AttemptId[] = [];
    const unstarted: AttemptId[] = [];
    for (const work of this.governor.works.values()) (hasStarted(work) ? started : unstarted).push(work.id);
    this.batcher.push({ type: "heartbeat", applied: this.batcher.confirmed, started, unstarted });
  }
}
