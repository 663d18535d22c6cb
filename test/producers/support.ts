import { randomUUID } from "node:crypto";
import { Queue, Worker } from "bullmq";
import { consumeAmqp } from "../../src/broker/amqp-consumer.js";
import { AmqpPublisher } from "../../src/broker/amqp-publisher.js";
import { Amqp, QUORUM_QUEUE } from "../../src/broker/amqp.js";
import { createRedis } from "../../src/store/redis.js";
import { sharedPrefix } from "../../src/store/shards.js";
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
    this.redis = createRedis(cluster.settings.redisUrl, "patient");
    const options = { connection: this.redis, prefix: sharedPrefix(this.redis, cluster.name) };
    this.queue = new Queue("submit", options).on("error", () => {});
    const take = async ({ data }) => void this.answers.push(data);
    this.worker = new Worker(this.replyTo, take, { ...options, concurrency: 64, runRetryDelay: 100 });
    // A full Redis refuses it for a while.
    this.worker.on("error", () => {});
  }

  send(message, options = {}) {
    return this.queue.add(
      "test",
      typeof message === "string" ? message : { replyTo: this.replyTo, ...message },
      options,
    );
  }

  /** A job whose data is this very JSON, which BullMQ for JavaScript could not write. */
  async sendData(json) {
    const job = await this.queue.add("test", {}, { delay: 3_600_000 });
    await this.redis.hset(this.queue.toKey(job.id), "data", json);
    await job.promote();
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
    this.consumer = consumeAmqp(this.amqp, { queue: this.replyTo, options: QUORUM_QUEUE, prefetch: 500, handle });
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
