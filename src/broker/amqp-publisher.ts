// Publishes to RabbitMQ, and says of each message whether its queue has it.
import type { ConfirmChannel, Options } from "amqplib";
import { ConnectionError, messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { after, deferred } from "../support/time.js";
import type { Amqp } from "./amqp.js";

/** During a resource alarm a confirmation may never come. */
const CONFIRM_TIMEOUT: Millis = 20_000;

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
