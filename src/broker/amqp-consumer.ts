// Consumes a RabbitMQ queue, on a new channel whenever the last has closed.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Channel, ConsumeMessage, Options } from "amqplib";
import { codeOf, ConnectionError, HeddleError, messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { KIB, MIB } from "../protocol/units.js";
import { deferred, pause, tryWithin } from "../support/time.js";
import { AmqpAway, type Amqp } from "./amqp.js";
import type { Consumer } from "./bullmq.js";

const RETRY_DELAY: Millis = 500;
const ACCESS_REFUSED = 403;
/** Of the stored messages that wait for their ack beside the prefetch. Each counts for a little more than its body. */
const STORED_BYTES = { most: 64 * MIB, each: 2 * KIB };
/** Two of Redis's fsyncs, which is how long a stored message may wait. */
const LAST_ACKS: Millis = 2300;

/** Acknowledges all that one turn has handled together, which a quorum queue takes as one write. */
class Acknowledger {
  /** In the order of delivery, and whether each is handled. */
  private readonly open = new Map<ConsumeMessage, boolean>();
  private flushed: Promise<void> | undefined;

  constructor(private readonly channel: Channel) {}

  async track(message: ConsumeMessage, handle: () => Promise<unknown>): Promise<void> {
    this.open.set(message, false);
    await handle();
    this.open.set(message, true);
    await (this.flushed ??= nextTurn().then(() => this.flush()));
  }

  private flush(): void {
    this.flushed = undefined;
    let upTo: ConsumeMessage | undefined;
    let isPastGap = false;
    for (const [message, isHandled] of this.open) {
      isPastGap ||= !isHandled;
      if (!isHandled) continue;
      this.open.delete(message);
      if (isPastGap) this.channel.ack(message);
      else upTo = message;
    }
    if (upTo) this.channel.ack(upTo, true);
  }
}

export interface Delivery {
  /** Aborts when the channel has closed, as at RabbitMQ's `consumer_timeout`. The message then comes again. */
  signal: AbortSignal;
  /** Says that only its ack has yet to wait, so that it need not hold up the next messages. */
  onStored(): void;
}

export interface Subscription {
  queue: string;
  options: Options.AssertQueue;
  prefetch: number;
  /** The message is acknowledged when this resolves. If it rejects, the message comes again on a new channel. */
  handle(message: ConsumeMessage, delivery: Delivery): Promise<unknown>;
}

/**
 * One channel's messages. A prefetch that covered the wait for Redis's disk would flood the process whenever Redis is
 * away. So it is small, and once half of it is taken by stored messages, a new consumer takes the place of the last.
 */
class Session {
  private readonly closed = new AbortController();
  private readonly ending = deferred();
  /** Its handlers end first, so that channels which time out during a long outage leave no pile of them. */
  readonly ended: Promise<unknown> = this.ending.promise.then(() => Promise.all(this.running));
  private readonly acknowledger: Acknowledger;
  private readonly running = new Set<Promise<unknown>>();
  private consumer = { tag: "", open: 0, stored: 0 };
  private readonly stored = { count: 0, bytes: 0 };
  private replacing: Promise<void> | undefined;
  private isStopping = false;

  constructor(
    private readonly channel: Channel,
    private readonly subscription: Subscription,
  ) {
    this.acknowledger = new Acknowledger(channel);
    channel.on("close", () => (this.closed.abort(), this.ending.resolve()));
  }

  async start(): Promise<void> {
    await this.channel.prefetch(this.subscription.prefetch);
    await this.consume();
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    const cancelled = Promise.resolve(this.replacing).then(() => this.channel.cancel(this.consumer.tag));
    await tryWithin(
      300,
      cancelled.then(() => Promise.all(this.running)),
    );
    const deadline = performance.now() + LAST_ACKS;
    while (this.stored.count > 0 && performance.now() < deadline && !this.closed.signal.aborted) await pause(20);
    await tryWithin(300, this.close());
  }

  private readonly close = (): Promise<void> => this.channel.close().catch(() => {});

  private async consume(): Promise<void> {
    const consumer = (this.consumer = { tag: "", open: 0, stored: 0 });
    // Null says that the broker has cancelled it, as when the queue is deleted.
    const { consumerTag } = await this.channel.consume(this.subscription.queue, (message) =>
      message ? this.take(message, consumer) : void this.close(),
    );
    consumer.tag = consumerTag;
  }

  private take(message: ConsumeMessage, consumer: Session["consumer"]): void {
    let isStored = false;
    const count = (change: number): void => {
      consumer.stored += change;
      this.stored.count += change;
      this.stored.bytes += change * (message.content.length + STORED_BYTES.each);
      this.replaceIfDue();
    };
    const onStored = (): void => void (isStored || ((isStored = true), count(1)));
    const handle = async (): Promise<void> => {
      consumer.open++;
      await this.subscription.handle(message, { signal: this.closed.signal, onStored });
      consumer.open--;
    };
    const handled = this.acknowledger.track(message, handle).catch(this.close);
    this.running.add(handled);
    void handled.then(() => (this.running.delete(handled), isStored && count(-1)));
    this.replaceIfDue();
  }

  private replaceIfDue(): void {
    const { consumer, stored, running } = this;
    const half = this.subscription.prefetch / 2;
    const isDue = consumer.stored >= half && running.size - stored.count <= half && stored.bytes < STORED_BYTES.most;
    // Only then is no message on its way to it, which a cancel would put behind later ones.
    const isFull = consumer.open >= this.subscription.prefetch;
    if (!isDue || !isFull || !consumer.tag || this.replacing || this.isStopping || this.closed.signal.aborted) return;
    this.replacing = this.channel
      .cancel(consumer.tag)
      .then(() => this.consume())
      .catch(this.close)
      .then(() => ((this.replacing = undefined), this.replaceIfDue()));
  }
}

function explain(queue: string, error: unknown): HeddleError {
  if (error instanceof HeddleError) return error;
  const text = `Cannot consume RabbitMQ's queue ${queue}: ${messageOf(error)}`;
  return codeOf(error) === ACCESS_REFUSED ? new ConnectionError(text) : new AmqpAway(text);
}

/** `ready` settles with the outcome of its first try. It tries again whatever that was. */
export function consumeAmqp(amqp: Amqp, subscription: Subscription): Consumer & { ready: Promise<void> } {
  const { queue, options } = subscription;
  const closing = new AbortController();
  const ready = deferred();
  let session: Session | undefined;
  let trouble: string | undefined;

  async function consumeOnce(): Promise<void> {
    await amqp.declare(queue, options);
    const next = new Session(await amqp.channel(), subscription);
    await next.start();
    session = next;
    if (trouble) amqp.log.info(`RabbitMQ's queue ${queue} is served again.`);
    trouble = undefined;
    ready.resolve();
    await (closing.signal.aborted ? next.stop() : next.ended);
  }

  async function keepConsuming(): Promise<void> {
    for (let isFirst = true; !closing.signal.aborted; isFirst = false) {
      await consumeOnce().catch((thrown: unknown) => {
        const error = explain(queue, thrown);
        ready.reject(error);
        // A refusal at the first try is for the reader of `ready` to report.
        if (closing.signal.aborted || error.message === trouble || (isFirst && !(error instanceof AmqpAway))) return;
        amqp.log.warn(`Queue ${queue} is not served, and is tried again. ${(trouble = error.message)}`);
      });
      await pause(RETRY_DELAY, closing.signal);
    }
  }

  void keepConsuming();
  return { ready: ready.promise, close: async () => (closing.abort(), session?.stop()) };
}
