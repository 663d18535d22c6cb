// Producers as users write them, with no heddle code.
import { connect } from "amqplib";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

export interface Producer {
  /** Resolves once the broker has the message. */
  send(message: object): Promise<unknown>;
  close(): Promise<unknown>;
}

const REPLIES = "soak-answers";

export function onBullmq(url: string, cluster: string, take: (answer: never) => void): Producer {
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const queue = new Queue("submit", { connection, prefix: cluster });
  const worker = new Worker(REPLIES, async ({ data }) => take(data as never), {
    connection,
    prefix: cluster,
    concurrency: 16,
    runRetryDelay: 500,
  });
  worker.on("error", () => {});
  return {
    send: (message) => queue.add("soak", { ...message, replyTo: REPLIES }),
    close: () => worker.close(true).then(() => connection.disconnect()),
  };
}

export async function onAmqp(url: string, cluster: string, take: (answer: never) => void): Promise<Producer> {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(REPLIES, { durable: true });
  await channel.consume(REPLIES, (answer) => answer && take(JSON.parse(answer.content.toString()) as never), {
    noAck: true,
  });
  const send = (message: object): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const confirmed = (error: unknown): void => (error ? reject(error) : resolve(undefined));
      channel.sendToQueue(
        `${cluster}.submit`,
        Buffer.from(JSON.stringify(message)),
        { persistent: true, replyTo: REPLIES },
        confirmed,
      );
    });
  return { send, close: () => connection.close() };
}
