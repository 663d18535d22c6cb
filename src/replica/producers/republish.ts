import type { Options } from "amqplib";
import type { Queue } from "bullmq";
import { amqpQueueName, QUORUM_QUEUE } from "../../broker/amqp.js";
import type { AmqpPublisher } from "../../broker/amqp-publisher.js";
import type { Original } from "../../protocol/submissions.js";
import { UsageError } from "../../protocol/errors.js";
import { traceHeaders } from "../../protocol/trace.js";
import { SEAL_HEADER, sealOf } from "./seal.js";

/** Publishes a producer's message again on its own broker, with its id, its user and its reply address. */
export async function republish(
  original: Original,
  name: string,
  brokers: {
    cluster: string;
    queue(name: string): Queue;
    secret(): Promise<string>;
    publisher: AmqpPublisher | undefined;
  },
  isBrief = false,
): Promise<void> {
  const { broker, body, messageId, replyTo, user, trace } = original;
  const { cluster, publisher } = brokers;
  if (broker === "bullmq") {
    // As text, so that it arrives just as it was. The job's name carries the id, since an old job may still have it.
    const title = `again${isBrief ? "-brief" : ""}:${messageId}`;
    await brokers.queue(name).add(title, Buffer.from(body).toString(), { removeOnComplete: true });
    return;
  }
  if (!publisher) throw new UsageError("This message came through RabbitMQ: set HEDDLE_AMQP_URL to send it again.");
  const queue = amqpQueueName(cluster, name);
  const options: Options.Publish = { persistent: true, messageId: messageId ?? undefined };
  if (replyTo?.broker === "amqp")
    Object.assign(options, { replyTo: replyTo.queue, correlationId: replyTo.correlationId ?? undefined });
  if (user) options.headers = { [SEAL_HEADER]: sealOf(original, user, await brokers.secret()) };
  if (trace) options.headers = { ...options.headers, ...traceHeaders(trace) };
  const publish = (): Promise<void> => publisher.publish(queue, Buffer.from(body), options);
  await publish().catch(() => publisher.amqp.declare(queue, QUORUM_QUEUE).then(publish));
}
