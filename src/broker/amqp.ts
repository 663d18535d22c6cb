// A connection to RabbitMQ that outlasts restarts of the broker.
import type { Socket } from "node:net";
import { type ChannelModel, type Channel, type ConfirmChannel, connect, type Options } from "amqplib";
import { codeOf, ConnectionError, HeddleError, messageOf, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Log } from "../support/log.js";
import { publicAddress } from "../config/settings.js";
import { tryWithin } from "../support/time.js";
import { tlsFilesOf, usesTls } from "../config/tls-files.js";
import { explainFailure, secureContext } from "../config/tls.js";
import { QUORUM_QUEUE, quorumQueueOn, whyLossy } from "./amqp-queues.js";
import { gatherWrites } from "./sockets.js";

const HEARTBEAT_SECONDS = 10;
const CONNECT_TIMEOUT: Millis = 5000;
const NOT_FOUND = 404;
const AWAY = /ECONN(REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|E(HOST|NET)UNREACH|EPIPE|closed abruptly/;

export { QUORUM_QUEUE, CLASSIC_QUEUE } from "./amqp-queues.js";

/** RabbitMQ is not there for now. Unlike a refused login or certificate, that passes by itself. */
export class AmqpAway extends ConnectionError {}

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

  /** A queue that exists is taken as it is, unless it is to be `QUORUM_QUEUE` and would lose messages. */
  async declare(queue: string, options: Options.AssertQueue): Promise<void> {
    const { version } = (await this.connection()).connection.serverProperties;
    const assert = (wanted: Options.AssertQueue): Promise<void> =>
      this.onChannel((own) => own.assertQueue(queue, wanted));
    try {
      await this.onChannel((own) => own.checkQueue(queue));
    } catch (error) {
      if (codeOf(error) !== NOT_FOUND) throw error;
      return assert(options === QUORUM_QUEUE ? quorumQueueOn(version) : options);
    }
    const problem = options === QUORUM_QUEUE && (await whyLossy(version, assert));
    if (problem) throw new UsageError(`On RabbitMQ ${version}, the queue ${queue} ${problem}.`);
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

  /** A refusal closes its channel, so each question has its own. */
  private async onChannel(ask: (channel: Channel) => Promise<unknown>): Promise<void> {
    const channel = await this.channel();
    await ask(channel);
    await channel.close();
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
      const Failure = AWAY.test(`${String(codeOf(error))} ${messageOf(error)}`) ? AmqpAway : ConnectionError;
      throw new Failure(`Cannot reach ${where} ${explainFailure(reason, "HEDDLE_AMQP_URL")}.`);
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
