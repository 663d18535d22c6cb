// A connection to RabbitMQ that outlasts restarts of the broker, and the kinds of queue that heddle declares.
import type { Socket } from "node:net";
import { connect } from "amqplib";
import type { Channel, ChannelModel, ConfirmChannel, Options } from "amqplib";
import { codeOf, ConnectionError, HeddleError, messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Log } from "../support/log.js";
import { publicAddress } from "../support/settings.js";
import { tryWithin } from "../support/time.js";
import { tlsFilesOf, usesTls } from "../support/tls-files.js";
import { explainFailure, secureContext } from "../support/tls.js";
import { gatherWrites } from "./sockets.js";

const HEARTBEAT_SECONDS = 10;
const CONNECT_TIMEOUT: Millis = 5000;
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
