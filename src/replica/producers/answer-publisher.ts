import type { Redis } from "ioredis";
import type { AmqpPublisher } from "../../broker/amqp-publisher.js";
import type { ReplyTo } from "../../protocol/submissions.js";
import { ConnectionError } from "../../protocol/errors.js";
import { type OutgoingAnswer, ReplyQueues } from "./reply-queues.js";

/** Takes answers to producers' reply queues, on either broker. */
export class AnswerPublisher {
  private readonly replyQueues: ReplyQueues;

  constructor(
    redis: Redis,
    cluster: string,
    private readonly publisher: AmqpPublisher | undefined,
  ) {
    this.replyQueues = new ReplyQueues(redis, cluster);
  }

  /** All go to one queue, which may take `room` bytes of Redis. Gives, for each, why it did not arrive, or undefined. */
  async deliver(answers: (OutgoingAnswer & { to: ReplyTo })[], room: number): Promise<unknown[]> {
    const [first] = answers;
    if (first?.to.broker === "bullmq")
      return this.replyQueues.add(first.to.queue, answers, room).catch((error: unknown) => answers.map(() => error));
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
    this.replyQueues.close();
  }
}
