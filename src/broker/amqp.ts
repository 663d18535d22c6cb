// RabbitMQ: connections, consumers and publishers that outlast restarts of the broker.
import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { connect } from "amqplib";
import type { Channel, ChannelModel, ConfirmChannel, ConsumeMessage, Options } from "amqplib";
import { codeOf, ConnectionError, HeddleError, messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Log } from "../support/log.js";
import { publicAddress } from "../support/settings.js";
import { after, deferred, pause, tryWithin } from "../support/time.js";
import { tlsFilesOf, usesTls } from "../support/tls-files.js";
import { explainFailure, secureContext } from "../support/tls.js";
import type { Consumer } from "./bullmq.js";
import { gatherWrites } from "./sockets.js";

const HEARTBEAT_SECONDS = 10;
const CONNECT_TIMEOUT: Millis = 5000;
const RETRY_DELAY: Millis = 500;
/** During a resource alarm a confirmation may never come. */
const CONFIRM_TIMEOUT: Millis = 20_000;
const NOT_FOUND = 404;

/** A quorum queue would otherwise drop a message that has been delivered 20 times, as during an outage of Redis. */
export const DURABLE: Options.AssertQueue = {
  durable: true,
  arguments: { "x-queue-type": "quorum", "x-delivery-limit": -1 },
};
/** For drivers' batches, which their senders repeat until the core has them. */
export const EXPENDABLE: Options.AssertQueue = { durable: true, arguments: { "x-queue-type": "classic" } };

export function amqpQueueName(cluster: string, name: string): string {
  return `${cluster}.${name}`;
}

function socketOf(model: ChannelModel): Socket {
  return (model.connection as unknown as { stream: Socket }).stream;
}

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

/** One connection, made anew when it is next needed. Publishers need their own: an alarm blocks it whole. */
export class Amqp {
  isBlocked = false;
  private model: Promise<ChannelModel> | undefined;
  private closed = false;

  constructor(
    private readonly url: string,
    readonly log: Log,
  ) {}

  /** Fails at once, and says why, if RabbitMQ is not there. */
  static async open(url: string, log: Log): Promise<Amqp> {
    const amqp = new Amqp(url, log);
    await amqp.connection();
    return amqp;
  }

  async channel(): Promise<Channel> {
    return (await (await this.connection()).createChannel()).on("error", () => {});
  }

  async confirmChannel(): Promise<ConfirmChannel> {
    return (await (await this.connection()).createConfirmChannel()).on("error", () => {});
  }

  /** A queue that exists is taken as it is, since declaring it with other arguments would fail. */
  async declare(queue: string, options: Options.AssertQueue): Promise<void> {
    let channel = await this.channel();
    await channel.checkQueue(queue).catch(async (error: unknown) => {
      if (codeOf(error) !== NOT_FOUND) throw error;
      await (channel = await this.channel()).assertQueue(queue, options);
    });
    await channel.close();
  }

  async close(): Promise<void> {
    this.closed = true;
    const closing = this.model?.then(async (model) => {
      await tryWithin(500, model.close());
      // A blocked or frozen broker never answers a close.
      socketOf(model).destroy(new Error("closed"));
    });
    await tryWithin(1000, Promise.resolve(closing));
  }

  private connection(): Promise<ChannelModel> {
    if (this.closed) return Promise.reject(new ConnectionError("The connection to RabbitMQ is closed."));
    return (this.model ??= this.connect());
  }

  private async connect(): Promise<ChannelModel> {
    const { log } = this;
    const where = `RabbitMQ at ${publicAddress(this.url)}`;
    const url = new URL(this.url);
    if (!url.searchParams.has("heartbeat")) url.searchParams.set("heartbeat", `${HEARTBEAT_SECONDS}`);
    const dial = async (): Promise<ChannelModel> => {
      const tls = usesTls(this.url) && { secureContext: secureContext(tlsFilesOf(this.url)) };
      return connect(url.href, { noDelay: true, timeout: CONNECT_TIMEOUT, ...tls });
    };
    const model = await dial().catch((error: unknown) => {
      this.model = undefined;
      if (error instanceof HeddleError) throw error;
      const reason = /ACCESS.REFUSED/.test(messageOf(error)) ? new Error("the login was refused") : error;
      throw new ConnectionError(`Cannot reach ${where} ${explainFailure(reason, "HEDDLE_AMQP_URL")}.`);
    });
    gatherWrites(socketOf(model));
    return model
      .on("error", () => {})
      .on("close", () => {
        if (!this.closed) log.warn(`The connection to ${where} is lost. Connecting again.`);
        this.model = undefined;
        this.isBlocked = false;
      })
      .on("blocked", (reason) => {
        log.warn(`${where} takes no messages (${reason}). Answers wait until it does.`);
        this.isBlocked = true;
      })
      .on("unblocked", () => {
        log.info(`${where} takes messages again.`);
        this.isBlocked = false;
      });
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

export class AmqpPublisher {
  private channel: Promise<ConfirmChannel> | undefined;
  /** The messages that no queue took, by queue and id. A return arrives before the confirmation of its message. */
  private readonly returned = new Map<string, number>();

  constructor(readonly amqp: Amqp) {}

  /** Resolves once the queue has the message, and rejects if it is missing, full or away. */
  async publish(queue: string, body: Buffer, options: Options.Publish): Promise<void> {
    const [error] = await this.publishAll(queue, [{ body, options }]);
    if (error) throw error;
  }

  /** Gives, for each message, why the queue does not have it, or undefined. */
  async publishAll(queue: string, messages: { body: Buffer; options: Options.Publish }[]): Promise<unknown[]> {
    const refusal = (why: string): ConnectionError => new ConnectionError(`RabbitMQ's queue ${queue} ${why}.`);
    const outcomes = new Map<number, ConnectionError | undefined>();
    const confirmed = deferred();
    const settle = (index: number, why: string | undefined): void => {
      if (outcomes.set(index, why ? refusal(why) : undefined).size === messages.length) confirmed.resolve();
    };
    // The direct reply pseudo-queue returns even what it has delivered.
    const mandatory = !queue.startsWith("amq.rabbitmq.reply-to.");
    let channel: ConfirmChannel;
    try {
      channel = await (this.channel ??= this.open());
      if (this.amqp.isBlocked) throw new ConnectionError("RabbitMQ has a resource alarm.");
    } catch (error) {
      return messages.map(() => error);
    }
    messages.forEach(({ body, options }, index) => {
      try {
        channel.publish("", queue, body, Object.assign({ mandatory }, options), (error: unknown) => {
          const isMissing = this.returned.size > 0 && this.wasReturned(`${queue} ${options.messageId}`);
          settle(index, isMissing ? "does not exist" : error ? "is full or away" : undefined);
        });
      } catch (error) {
        settle(index, `is away (${messageOf(error)})`);
      }
    });
    const cancel = after(CONFIRM_TIMEOUT, confirmed.resolve);
    await confirmed.promise.finally(cancel);
    return messages.map((_, index) => (outcomes.has(index) ? outcomes.get(index) : refusal("does not confirm")));
  }

  private async open(): Promise<ConfirmChannel> {
    const forget = (): void => {
      this.channel = undefined;
      this.returned.clear();
    };
    const channel = await this.amqp.confirmChannel().catch((error: unknown) => {
      forget();
      throw error;
    });
    return channel.on("close", forget).on("return", ({ fields, properties }) => {
      const mark = `${fields.routingKey} ${properties.messageId}`;
      this.returned.set(mark, (this.returned.get(mark) ?? 0) + 1);
    });
  }

  private wasReturned(mark: string): boolean {
    const count = this.returned.get(mark) ?? 0;
    if (count > 1) this.returned.set(mark, count - 1);
    else this.returned.delete(mark);
    return count > 0;
  }
}
