// Consumes a RabbitMQ queue, on a new channel whenever the last has closed.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Channel, ConsumeMessage, Options } from "amqplib";
import { ConnectionError, messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { deferred, pause, tryWithin } from "../support/time.js";
import type { Amqp } from "./amqp.js";
import type { Consumer } from "./bullmq.js";

const RETRY_DELAY: Millis = 500;

/** Acknowledges all that one turn has handled together, which a quorum queue takes as one write. */
class Acknowledger {
  /** In the order of delivery, and whether each is handled. */
  private readonly open = new Map<ConsumeMessage, boolean>();
  private flushed: Promise<void> | undefined;

  constructor(private readonly channel: Channel) {}

  async track(message: ConsumeMessage, handle: Subscription["handle"]): Promise<void> {
    this.open.set(message, false);
    await handle(message);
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

export interface Subscription {
  queue: string;
  options: Options.AssertQueue;
  prefetch: number;
  /** The message is acknowledged when this resolves. If it rejects, the message comes again on a new channel. */
  handle(message: ConsumeMessage): Promise<unknown>;
}

/** `ready` settles with the outcome of its first try. */
export function consumeAmqp(
  amqp: Amqp,
  { queue, options, prefetch, handle }: Subscription,
): Consumer & { ready: Promise<void> } {
  const closing = new AbortController();
  const ready = deferred();
  const running = new Set<Promise<unknown>>();
  let stop = async (): Promise<void> => {};

  async function session(): Promise<void> {
    await amqp.declare(queue, options);
    const channel = await amqp.channel();
    const ended = deferred();
    channel.on("close", ended.resolve);
    const close = (): Promise<void> => channel.close().catch(() => {});
    const acknowledger = new Acknowledger(channel);
    await channel.prefetch(prefetch);
    const { consumerTag } = await channel.consume(queue, (message) => {
      // Null says that the queue has been deleted.
      if (!message) return void close();
      const handled = acknowledger.track(message, handle).catch(close);
      running.add(handled);
      void handled.then(() => running.delete(handled));
    });
    stop = async () => {
      await tryWithin(
        300,
        channel.cancel(consumerTag).then(() => Promise.all(running)),
      );
      await tryWithin(300, close());
    };
    ready.resolve();
    await (closing.signal.aborted ? stop() : ended.promise);
  }

  async function keepConsuming(): Promise<void> {
    for (; !closing.signal.aborted; await pause(RETRY_DELAY, closing.signal)) {
      await session().catch((error: unknown) => {
        ready.reject(new ConnectionError(`Cannot consume RabbitMQ's queue ${queue}: ${messageOf(error)}`));
        amqp.log.debug(`Queue ${queue} is away: ${messageOf(error)}`);
      });
    }
  }

  void keepConsuming();
  return { ready: ready.promise, close: () => (closing.abort(), stop()) };
}
