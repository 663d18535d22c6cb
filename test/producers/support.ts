import { randomUUID } from "node:crypto";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import { consumeAmqp } from "../../src/broker/amqp-consumer.js";
import { AmqpPublisher } from "../../src/broker/amqp-publisher.js";
import { Amqp, DURABLE } from "../../src/broker/amqp.js";
import { SILENT } from "../../src/support/log.js";
import { json } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { until } from "../support/waiting.js";

export const TASKS = `${ROOT}test/producers/fixtures/tasks.ts`;

export async function deploy(cluster, name, file = TASKS, ...flags) {
  return (await json(cluster, "deploy", file, "--name", name, ...flags)).version;
}

export function rows(cluster, table) {
  return cluster.redis.hlen(`${cluster.name}:{default}:${table}`);
}

/** A producer with a reply queue of its own. A message is an object, or its text or bytes. */
abstract class Producer {
  readonly answers = [];
  readonly replyTo = `replies-${randomUUID()}`;

  abstract send(message, options?): Promise<unknown>;

  /** Sends a message, with a new key unless it has one, and waits for the next answer to that key. */
  async ask(message) {
    const keyed = { key: randomUUID(), ...message };
    const before = this.answers.length;
    await this.send(keyed);
    return until(() => this.answers.slice(before).find(({ key }) => key === keyed.key));
  }
}

export class BullProducer extends Producer {
  readonly queue;
  private readonly redis;
  private readonly worker;

  constructor(cluster) {
    super();
    this.redis = new Redis(cluster.settings.redisUrl, { maxRetriesPerRequest: null });
    const options = { connection: this.redis, prefix: cluster.name };
    this.queue = new Queue("submit", options);
    const take = async ({ data }) => void this.answers.push(data);
    this.worker = new Worker(this.replyTo, take, { ...options, concurrency: 64, removeOnComplete: { count: 0 } });
  }

  send(message, options = {}) {
    return this.queue.add(
      "test",
      typeof message === "string" ? message : { replyTo: this.replyTo, ...message },
      options,
    );
  }

  async close() {
    await this.worker.close(true);
    this.redis.disconnect();
  }
}

export class AmqpProducer extends Producer {
  readonly amqp;
  readonly correlationIds = [];
  private readonly publisher;
  private readonly consumer;

  constructor(private readonly cluster) {
    super();
    this.amqp = new Amqp(cluster.settings.amqpUrl, SILENT);
    this.publisher = new AmqpPublisher(this.amqp);
    const handle = async ({ content, properties }) => {
      this.answers.push(JSON.parse(content.toString()));
      this.correlationIds.push(properties.correlationId);
    };
    this.consumer = consumeAmqp(this.amqp, { queue: this.replyTo, options: DURABLE, prefetch: 500, handle });
  }

  async send(message, options = {}) {
    await this.consumer.ready;
    const body = Buffer.from(
      typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message),
    );
    await this.publisher.publish(`${this.cluster.name}.submit`, body, {
      persistent: true,
      replyTo: this.replyTo,
      ...options,
    });
  }

  async close() {
    await this.consumer.close();
    await (await this.amqp.channel()).deleteQueue(this.replyTo);
    await this.amqp.close();
  }
}
