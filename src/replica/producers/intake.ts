import { setMaxListeners } from "node:events";
import type { ConsumeMessage } from "amqplib";
import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { consumeAmqp, type Subscription } from "../../broker/amqp-consumer.js";
import { AmqpAway, amqpQueueName, type Amqp, QUORUM_QUEUE } from "../../broker/amqp.js";
import type { AmqpPublisher } from "../../broker/amqp-publisher.js";
import { consume, type Consumer, openForeignQueue, SUBMIT_QUEUE } from "../../broker/bullmq.js";
import type { Original } from "../../protocol/submissions.js";
import { messageOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { clusterSecret } from "../../store/cluster.js";
import type { Fsync } from "../../store/durability.js";
import { clusterKeys } from "../../store/keys.js";
import { UnacknowledgedIds } from "../../store/unacknowledged.js";
import type { Settings } from "../../config/settings.js";
import { pause } from "../../support/time.js";
import { AmqpAdmission } from "./amqp-admission.js";
import { Gateway } from "./gateway.js";
import { fromAmqp, fromBullmq, type Incoming, unsealed, withoutOwnReplyQueue } from "./incoming.js";
import type { ProducerServices } from "./services.js";
import { republish } from "./republish.js";
import { SEAL_HEADER } from "./seal.js";

/** How many messages a replica has in hand from each queue. A holding queue's overshoot the credit, so fewer. */
const IN_HAND = { submit: 512, holding: 64 };
/** How often it looks for holding queues that other replicas have begun. */
const HOLDING_POLL: Millis = 2000;

export interface Rabbit {
  consuming: Amqp;
  publisher: AmqpPublisher;
  /** What its acks wait for. */
  fsync: Fsync;
}

/** Consumes the producers' queues of both brokers, and the holding queues of deployments that have been out of credit. */
export class Intake {
  private readonly closing = new AbortController();
  private isClosing = false;
  private readingSecret: Promise<string> | undefined;
  private readonly gateway: Gateway;
  private readonly consumers = new Map<string, Consumer>();
  private readonly holdingQueues = new Map<string, Queue>();
  /** The broker and the deployment of each holding queue. One is here before it has a consumer, and may never get one. */
  private readonly holding = new Set<string>();

  /** `redis` must be patient. */
  constructor(
    private readonly redis: Redis,
    private readonly settings: Settings,
    private readonly rabbit: Rabbit | undefined,
    private readonly producers: ProducerServices,
  ) {
    // Each message in hand may wait on it.
    setMaxListeners(0, this.closing.signal);
    this.gateway = new Gateway(
      redis,
      settings.cluster,
      producers,
      {
        has: (name, { original }) => this.holding.has(`${original.broker} ${name}`),
        add: (name, incoming) => this.hold(name, incoming),
      },
      this.closing.signal,
    );
  }

  get busyAt(): Millis {
    return this.gateway.busyAt;
  }

  async start(): Promise<void> {
    // A serial's messages must not pass those in a holding queue.
    while (!this.isClosing && !(await this.tryToFind())) await pause(HOLDING_POLL / 10, this.closing.signal);
    if (this.isClosing) return;
    void this.findHoldingQueues();
    await Promise.all([this.open("bullmq", SUBMIT_QUEUE), this.open("amqp", SUBMIT_QUEUE)]);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    const closed = Promise.all([...this.consumers.values()].map((consumer) => consumer.close()));
    // What is in hand may still reach the inbox meanwhile.
    await closed.finally(() => this.closing.abort());
    await Promise.allSettled([...this.holdingQueues.values()].map((queue) => queue.close()));
  }

  private async open(broker: Original["broker"], name: string): Promise<void> {
    const { settings, rabbit, gateway, consumers } = this;
    const wasHeld = name !== SUBMIT_QUEUE;
    const inHand = IN_HAND[wasHeld ? "holding" : "submit"];
    const limit = settings.maxMessageSize;
    if (broker === "bullmq") {
      const options = { concurrency: inHand, shared: true, inOrder: true };
      const consumer = consume(
        settings,
        name,
        options,
        async (_, job) => (await gateway.admit(fromBullmq(job, limit), wasHeld)).receipt,
      );
      consumers.set(`${broker} ${name}`, consumer);
    } else if (rabbit) {
      const queue = amqpQueueName(settings.cluster, name);
      const read = (message: ConsumeMessage): Incoming | Promise<Incoming> => {
        const incoming = withoutOwnReplyQueue(fromAmqp(message, limit), settings.cluster);
        const seal: unknown = message.properties.headers?.[SEAL_HEADER];
        return seal === undefined ? incoming : this.secret().then((secret) => unsealed(incoming, seal, secret));
      };
      const admission = new AmqpAdmission(gateway, rabbit.fsync, new UnacknowledgedIds(this.redis, settings.cluster));
      const handle: Subscription["handle"] = (message, delivery) => admission.admit(message, delivery, wasHeld, read);
      const consumer = consumeAmqp(rabbit.consuming, { queue, options: QUORUM_QUEUE, prefetch: inHand, handle });
      consumers.set(`${broker} ${name}`, consumer);
      await consumer.ready.catch((error: unknown) => {
        if (!(error instanceof AmqpAway)) throw error;
      });
    }
  }

  /** Messages that come together share one reading. It is not kept, since a Redis that was emptied has another. */
  private readonly secret = (): Promise<string> =>
    (this.readingSecret ??= clusterSecret(this.redis, this.settings.cluster).finally(
      () => (this.readingSecret = undefined),
    ));

  private async hold(deployment: string, { original, message }: Incoming): Promise<void> {
    const { redis, holdingQueues } = this;
    const { cluster } = this.settings;
    const queue = (name: string): Queue =>
      holdingQueues.get(name) ?? (holdingQueues.set(name, openForeignQueue(redis, cluster, name)).get(name) as Queue);
    const entry = `${original.broker} ${deployment}`;
    this.holding.add(entry);
    // Noted first, so that no message lies in a queue that nobody knows of.
    await redis.sadd(clusterKeys(redis, cluster).holding, entry);
    await this.producers.replication.wait();
    this.openHolding(original.broker, deployment);
    const brokers = { cluster, queue, secret: this.secret, publisher: this.rabbit?.publisher };
    await republish(original, `holding-${deployment}`, brokers, "isBrief" in message && message.isBrief);
  }

  private async findHoldingQueues(): Promise<void> {
    const { signal } = this.closing;
    for (; !signal.aborted; await pause(HOLDING_POLL, signal)) await this.tryToFind();
  }

  private async tryToFind(): Promise<boolean> {
    const entries = await this.redis
      .smembers(clusterKeys(this.redis, this.settings.cluster).holding)
      .catch((error: unknown) => this.producers.log.debug(`Holding queues wait: ${messageOf(error)}`));
    for (const entry of entries ?? []) {
      this.holding.add(entry);
      this.openHolding(...(entry.split(" ") as [Original["broker"], string]));
    }
    return entries !== undefined;
  }

  private openHolding(broker: Original["broker"], deployment: string): void {
    const name = `holding-${deployment}`;
    if (!this.isClosing && !this.consumers.has(`${broker} ${name}`)) this.open(broker, name).catch(() => {});
  }
}
