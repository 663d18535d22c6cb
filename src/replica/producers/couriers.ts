import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { AmqpPublisher } from "../../broker/amqp-publisher.js";
import { openForeignQueue } from "../../broker/bullmq.js";
import type { ReplyTo } from "../../protocol/durable.js";
import { ConnectionError } from "../../protocol/errors.js";

const OPEN_QUEUES = 256;

/** Takes answers to producers' reply queues, on either broker. */
export class Couriers {
  private readonly queues = new Map<string, Queue>();

  constructor(
    private readonly redis: Redis,
    private readonly cluster: string,
    private readonly publisher: AmqpPublisher | undefined,
  ) {}

  /** All go to one queue. Gives, for each, why it did not arrive, or undefined. */
  async deliver(answers: { id: string; to: ReplyTo; json: object }[]): Promise<unknown[]> {
    const [first] = answers;
    if (first?.to.broker === "bullmq") {
      // With its id, an answer that is sent twice in a failover is one job.
      const jobs = answers.map(({ id, json }) => ({ name: "answer", data: json, opts: { jobId: `answer-${id}` } }));
      const failure: unknown = await this.queue(first.to.queue)
        .addBulk(jobs)
        .then(
          () => undefined,
          (error: unknown) => error,
        );
      return answers.map(() => failure);
    }
    if (!first || !this.publisher)
      return answers.map(() => new ConnectionError("This replica has no HEDDLE_AMQP_URL."));
    const messages = answers.map(({ id, to, json }) => ({
      body: Buffer.from(JSON.stringify(json)),
      options: {
        messageId: id,
        correlationId: to.correlationId ?? undefined,
        contentType: "application/json",
        persistent: true,
      },
    }));
    return this.publisher.publishAll(first.to.queue, messages);
  }

  close(): void {
    for (const queue of this.queues.values()) queue.close().catch(() => {});
    this.queues.clear();
  }

  private queue(name: string): Queue {
    let queue = this.queues.get(name);
    if (!queue && this.queues.size >= OPEN_QUEUES) this.close();
    if (!queue) this.queues.set(name, (queue = openForeignQueue(this.redis, this.cluster, name)));
    return queue;
  }
}
